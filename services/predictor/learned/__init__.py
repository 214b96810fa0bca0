"""The default quality model: its features, and the networks and trees that read them."""
