"""The reference door controller. It speaks to the server over HTTP alone."""
