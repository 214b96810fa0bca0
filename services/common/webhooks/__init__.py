"""Webhooks: which addresses may be called, and the record of what is to be sent to each."""
