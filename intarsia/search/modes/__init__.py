"""A file for each mode: its entry, how it picks candidates and how it ranks them."""
