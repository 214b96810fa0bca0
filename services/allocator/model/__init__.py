"""What a batch is made of: options, budgets, items, tasks, answers and plans."""
