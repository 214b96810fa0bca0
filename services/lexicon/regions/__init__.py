"""The `objects` and `geometry` lexicons, which ask about highlighted areas."""
