"""What a finder's objects, a `find` or the operator does to one image of many objects."""
