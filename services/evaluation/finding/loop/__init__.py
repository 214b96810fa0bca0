"""Batches of many objects with simulated people, in memory or over HTTP, and their experiments."""
