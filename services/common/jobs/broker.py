"""Celery's part: carrying each step's task, with its job's id, to a worker."""

from celery import Celery

from ..choices import Queue

KEY_PREFIX = "celery:"
TIME_LIMIT_SECONDS = 900  # long enough for a first download of the model


def celery_app(redis_url: str) -> Celery:
    app = Celery("maskwright", broker=redis_url, set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        # A busy worker must leave the next message to an idle one.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        task_time_limit=TIME_LIMIT_SECONDS,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,  # a failover ends a worker's wait with an error
        broker_transport=f"{__package__}.transport:Transport",
        broker_transport_options={
            "global_keyprefix": KEY_PREFIX,
            # The sweeper repeats lost messages. Kombu's own bookkeeping would add only a way to
            # fail: an acknowledgement that times out leaves the worker deaf for good.
            "ack_emulation": False,
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "health_check_interval": 5,
            "max_retries": 0,
        },
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_proc_alive_timeout=30,
    )
    return app


def task_name(step: str) -> str:
    return f"maskwright.{step}"


class Broker:
    def __init__(self, redis_url: str) -> None:
        self.app = celery_app(redis_url)

    def list_key(self, queue: Queue) -> str:
        """The Redis list that holds the queue's messages."""
        return KEY_PREFIX + queue

    def send(self, queue: Queue, step: str, job_id: str) -> None:
        self.app.send_task(task_name(step), args=[job_id], queue=queue)
