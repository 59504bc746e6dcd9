"""Chooses widths and scales for a float model from sample data."""
