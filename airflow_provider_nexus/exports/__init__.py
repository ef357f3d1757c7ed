"""Files made from a destination's tables."""
