"""A batch of many objects, run with simulated people in memory or over HTTP, and its experiments."""
