"""The workers' routes: crowd links, leases, answers and masks from clicks."""
