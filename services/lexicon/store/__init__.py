"""Sessions in Redis, with the Lua that changes them."""
