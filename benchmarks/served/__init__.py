"""Topics that start a real server."""
