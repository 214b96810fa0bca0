"""Fitting the quality models to labelled images. The caller supplies the segmenter."""
