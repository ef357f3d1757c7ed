"""What all layers share: layouts, table changes, run state, folders and errors."""
