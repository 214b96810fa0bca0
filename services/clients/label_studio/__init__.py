"""The bridge that has a batch's tasks done in Label Studio."""
