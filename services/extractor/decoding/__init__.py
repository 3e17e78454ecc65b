"""Image files to small upright sRGB pictures."""
