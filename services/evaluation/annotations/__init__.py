"""Work on data sets of many objects an image: planted errors, a baseline, and training."""
