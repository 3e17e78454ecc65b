"""What the bytes in the store mean: collections, fields and images."""
