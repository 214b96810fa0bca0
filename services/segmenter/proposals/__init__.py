"""Candidates for every object in a window, which sessions choose among."""
