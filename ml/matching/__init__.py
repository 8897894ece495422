"""Embeddings to scores, probabilities and uncertainty."""
