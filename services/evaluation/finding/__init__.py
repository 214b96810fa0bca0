"""Experiments on finding by example, name or click, with their data, scoring and training."""
