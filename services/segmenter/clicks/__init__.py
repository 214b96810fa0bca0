"""Masks from a person's clicks, quickly enough to follow each one."""
