"""Pixels: reading any image file, and shrinking, cropping and overlaying the result."""
