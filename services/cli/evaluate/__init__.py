"""`maskwright evaluate ...`: a command for each experiment."""
