"""Finds label errors: first within each image, then across each category."""
