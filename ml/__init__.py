"""Faces to scores. Internal: the supported Python API is described in docs/python.md."""
