"""Metrics and logs."""

import json
import logging
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any

from prometheus_client import Histogram

from intarsia.rpc.call import current_call

_BUCKETS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60
CALL_SECONDS = Histogram("intarsia_call_seconds", "Time per call.", ["service", "method", "status"], buckets=_BUCKETS)
_STAGE_SECONDS = Histogram(
    "intarsia_stage_seconds", "Time per stage of a search or write.", ["stage"], buckets=_BUCKETS
)


def stage(name: str) -> AbstractContextManager[Any]:
    timer: AbstractContextManager[Any] = _STAGE_SECONDS.labels(name).time()
    return timer


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if request_id := current_call.get().request_id:
            line["request_id"] = request_id
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("intarsia").setLevel(level)
