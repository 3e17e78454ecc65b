"""How features are held, packed and read."""
