"""Where tables land: one protocol, and a module for each target."""
