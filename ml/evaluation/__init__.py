"""Judging a model on a folder of faces."""
