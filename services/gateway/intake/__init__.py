"""Taking in requests of any content within a fixed amount of memory."""
