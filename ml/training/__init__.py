"""Learning a model from a folder per person."""
