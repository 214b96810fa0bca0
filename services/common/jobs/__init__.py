"""Durable machine work: the job table in Redis, and the Celery workers that run it."""
