"""The parts of the `extract` stage: which rows of each table to read, reading them, and finding what is gone."""
