"""Planning for images whose objects are still to be found: what to learn from and look over."""
