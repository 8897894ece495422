"""Enrolling many people at once, from a roster and their photos."""
