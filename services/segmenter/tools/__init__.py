"""The tools that fit a rough mask to an object's edges: GrabCut and two level sets."""
