"""A folder to put on PYTHONPATH, so that `import pyrfc` reaches the sandbox."""
