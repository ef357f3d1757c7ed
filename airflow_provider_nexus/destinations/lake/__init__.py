"""Destinations that are folders: Delta tables, and Fabric's landing zone for open mirroring."""
