"""What all SQL destinations share. Each of them adds only a `Server` and a `Session`."""
