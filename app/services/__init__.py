"""What Postern does, as synchronous functions that know nothing of HTTP."""
