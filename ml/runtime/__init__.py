"""Downloading weights, and running networks in OpenVINO without torch."""
