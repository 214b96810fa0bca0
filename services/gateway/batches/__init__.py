"""The operator's routes: batches, their items, their workers and their exports."""
