"""Candidates for the most prominent object, when there is no hint."""
