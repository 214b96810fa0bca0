"""What a session is made of: questions, answers, moves and error rates."""
