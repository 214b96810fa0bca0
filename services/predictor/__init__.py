"""Predicts a mask's Jaccard index without seeing the truth."""
