"""A stand-in SAP for the demo and for tests."""
