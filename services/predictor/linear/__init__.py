"""The batch paper's quality model: a regression on a mask's shape."""
