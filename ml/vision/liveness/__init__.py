"""Telling a person from a picture: by a blink, by texture, and by motion."""
