"""What a batch is made of: options, budgets, items, surveys, tasks, answers and plans."""
