"""Which tasks the budget buys next, and what the operator is told."""
