"""Calls webhooks. It has a queue of its own, so that a slow receiver holds up no other work."""
