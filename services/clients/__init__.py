"""Programs that talk to a running server."""
