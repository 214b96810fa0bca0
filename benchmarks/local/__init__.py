"""Topics that need no server."""
