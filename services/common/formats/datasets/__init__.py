"""One data set in memory, and a module for each format that reads into it or writes from it."""
