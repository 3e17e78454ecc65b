"""Calls that make, change and move collections and their images."""
