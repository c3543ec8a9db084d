"""The operator's log. A thread prints it, since a paused terminal blocks whoever writes to it."""

import logging
import queue
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import QueueHandler, QueueListener


class _Format(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        mark = "WARNING  " if record.levelno >= logging.WARNING else ""
        return f"{self.formatTime(record, '%H:%M:%S')}  {mark}{record.getMessage()}"


@contextmanager
def operator_log() -> Iterator[None]:
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    terminal = logging.StreamHandler()
    terminal.setFormatter(_Format())
    logging.getLogger().addHandler(QueueHandler(records))
    logging.getLogger("gazestream").setLevel(logging.INFO)
    logging.getLogger("uvicorn").setLevel(logging.ERROR)
    listener = QueueListener(records, terminal)
    listener.start()
    try:
        yield
    finally:
        listener.stop()
