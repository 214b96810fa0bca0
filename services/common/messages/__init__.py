"""The typed values that one service sends to another."""
