"""Batches, items, leases and crowd links in Redis, with the Lua that changes them."""
