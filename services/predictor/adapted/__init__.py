"""The learned model, adapted to a few examples of the one object that a batch's images show."""
