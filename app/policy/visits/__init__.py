"""Visits: every request at a door is one step of one person's visit."""
