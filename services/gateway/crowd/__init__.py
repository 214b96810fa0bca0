"""The workers' routes: crowd links, leases and answers."""
