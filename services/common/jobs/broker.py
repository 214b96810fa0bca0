"""Celery's part: carrying wake-up calls."""

from contextlib import suppress

from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

from ..choices import Queue

WAKE_TASK = "maskwright.wake"
KEY_PREFIX = "celery:"
TIME_LIMIT_SECONDS = 900  # long enough for a first download of the model


def celery_app(redis_url: str) -> Celery:
    app = Celery("maskwright", broker=redis_url, set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        # A busy worker must leave the next call to an idle one.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        task_time_limit=TIME_LIMIT_SECONDS,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "global_keyprefix": KEY_PREFIX,
            # The sweeper repeats lost calls. Kombu's own bookkeeping would add only a way to
            # fail: an acknowledgement that times out leaves the worker deaf for good.
            "ack_emulation": False,
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "health_check_interval": 5,
            "max_retries": 0,
        },
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_proc_alive_timeout=30,
    )
    return app


def wake(app: Celery, redis: Redis, queue: Queue) -> None:
    """Call a worker, unless a call is already waiting. The sweeper makes up for a failure here."""
    with suppress(OperationalError, RedisError):
        if not redis.llen(KEY_PREFIX + queue):
            app.send_task(WAKE_TASK, args=[queue], queue=queue)
