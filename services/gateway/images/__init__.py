"""Uploading images, and serving the copies that browsers show."""
