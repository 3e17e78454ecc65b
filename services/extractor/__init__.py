"""Turns images and sketches into records. Stateless."""
