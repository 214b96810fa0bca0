"""The other tools that ours are timed beside."""
