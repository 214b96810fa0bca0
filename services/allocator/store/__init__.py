"""Batches, items, surveys, tasks, earnings and links in Redis, with the Lua that changes them."""
