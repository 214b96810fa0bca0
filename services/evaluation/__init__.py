"""Data sets, simulated people and experiments."""
