"""The workers' steps composed in one process, and the launcher behind `serve`."""
