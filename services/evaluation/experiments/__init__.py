"""The experiments behind the docs' figures for quality, allocation and sessions."""
