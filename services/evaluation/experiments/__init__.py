"""The experiments behind the docs' figures for quality, annotations, allocation and sessions."""
