"""Running a session from its log: asking, confirming, practising and finishing."""
