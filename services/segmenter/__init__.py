"""Candidate masks, classic and neural, and the tools that refine them."""
