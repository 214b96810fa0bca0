"""Bringing stored data from each earlier format to the present one."""
