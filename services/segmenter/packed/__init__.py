"""All of an image's boxes, points and masks at once, with their crops packed into few encodings."""
