"""Runs events on stored items and surveys, and commits what they change."""
