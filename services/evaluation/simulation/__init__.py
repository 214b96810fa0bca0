"""Simulated people, and the batches and sessions that they work through."""
