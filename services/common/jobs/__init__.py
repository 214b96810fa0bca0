"""Machine work: the job table in Redis, the Celery workers that run it, and the click line."""
