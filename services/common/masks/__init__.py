"""Masks, boxes and polygons in memory: their forms and their overlap."""
