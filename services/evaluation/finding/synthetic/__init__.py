"""Made-up scenes of many objects, from which the finder's shipped models learn."""
