"""The commands that take images to masks: segment, score, submit and export."""
