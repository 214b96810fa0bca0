"""SAM's candidates for a box, a point or a mask, and the evidence for each."""
