"""A file for each kind of feature: its row, and how it is made from a picture."""
