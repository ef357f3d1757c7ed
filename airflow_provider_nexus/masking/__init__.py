"""Which fields are personal, and what becomes of them."""
