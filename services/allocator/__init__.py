"""Decides where human time goes, and keeps the batch, task and budget records."""
