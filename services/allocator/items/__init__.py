"""What happens to one item: how rankings, answers and the operator change its mask."""
