"""The two papers' own experiments and baselines."""
