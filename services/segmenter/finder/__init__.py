"""Finds every object of the wanted categories, as learned from a few examples."""
