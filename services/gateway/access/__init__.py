"""Who is calling and what they may do: tokens, sign-in, roles and rate limits."""
