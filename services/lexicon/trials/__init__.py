"""The trial log: a row for each move, which can be saved, read and replayed."""
