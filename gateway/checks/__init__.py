"""Refuses bad requests before any service sees them."""
