"""Whom to believe, and how good the masks really are."""
