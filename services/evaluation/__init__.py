"""Measuring the product on labelled data, with simulated people."""
