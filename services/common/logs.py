"""One JSON object a line, from our code and from the libraries."""

import logging

import structlog
from structlog.processors import JSONRenderer
from structlog.stdlib import ProcessorFormatter
from structlog.typing import Processor

LOGGED_IDS = ("batch", "task", "session", "image")


def configure_logs(level: str) -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    # Through the logging module, which shrugs off a full disk where a plain write would raise.
    structlog.configure(
        processors=[*shared, ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: logging.getLogger("maskwright"),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(ProcessorFormatter(processor=JSONRenderer(), foreign_pre_chain=shared))
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    # Below warnings, libraries log whole URLs, and links carry secrets.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("maskwright").setLevel(level.upper())
