"""Experiments on images of many objects: their data, their scoring, and the finder's training."""
