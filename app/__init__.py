"""The Postern service. Internal: the supported Python API is described in docs/python.md."""
