"""Selects an object from noisy yes/no answers."""
