"""The operator's routes: batches, their images, items and workers, imports and exports."""
