"""The stages of a run, as plain functions, and the store that they share."""
