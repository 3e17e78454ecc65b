"""Puts services together in a process."""
