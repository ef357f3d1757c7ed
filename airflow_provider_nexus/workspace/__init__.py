"""The user's files as validated models. Imports no data library, since DAG parsing uses it."""
