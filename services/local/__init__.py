"""The Python calls and folder runs: the workers' algorithms in one process, with no server."""
