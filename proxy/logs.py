"""Logs: a JSON object a line on standard error, or plain lines on a terminal. They hold no message text and no key.

Our own code logs only ids, counts and causes; `extra` fields become fields of the line. Exceptions and other
libraries may quote anything, so of them only what stands in source code is kept: types, places and templates.
"""

import json
import logging
import re
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import Any

from prompt_layers.errors import BadConfig, StoreUnavailable

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
"""Set by a request's task; every line that the task logs then carries it."""

_OURS = ("proxy", "workers", "prompt_layers", "memstrata", "__main__")
_PLAIN_SPEAKERS = ("uvicorn.error",)
_HARMLESS_ERRORS = (BadConfig, StoreUnavailable, ImportError, NameError)
_STANDARD_FIELDS = {*vars(logging.LogRecord("", 0, "", 0, "", None, None)), "message", "asctime"}
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|(?<=[?&]password=)[^&\s]+")


def configure(level: str, role: str, *, plain: bool = False) -> None:
    """Called once by each process."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(role, plain or sys.stderr.isatty()))
    # RQ sets the level of its own loggers.
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or _is_ours(record))
    logging.basicConfig(level=max(logging.WARNING, _number(level)), handlers=[handler], force=True)
    for name in _OURS:
        logging.getLogger(name).setLevel(_number(level))
    # Its errors reach us as exceptions, and are logged with their consequence.
    logging.getLogger("redis").setLevel(logging.CRITICAL)
    # At the source rather than in our handler, since LiteLLM and RQ add handlers of their own.
    logging.setLogRecordFactory(_Record)
    # A warning may quote the value that caused it.
    logging.captureWarnings(True)


def log_crash(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """For `sys.excepthook`, whose default prints the exception's message."""
    logging.getLogger(__name__).critical("Crashed", exc_info=(kind, error, trace))


def without_password(text: str) -> str:
    return _URL_SECRETS.sub("", text)


def _number(level: str) -> int:
    return logging.getLevelNamesMapping()[level.upper()]


def _is_ours(record: logging.LogRecord) -> bool:
    return (record.name or "").partition(".")[0] in _OURS


def _describe(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, _HARMLESS_ERRORS):
        return f"{name}: {error}"
    return f"{name}: {error.strerror}" if isinstance(error, OSError) and error.strerror else name


def _trace(error: BaseException | None) -> list[str]:
    lines: list[str] = []
    seen: set[int] = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        lines.append(_describe(error))
        frames = list(traceback.walk_tb(error.__traceback__))[:-13:-1]
        lines += [f"{_place(frame.f_code.co_filename, line)} in {frame.f_code.co_name}" for frame, line in frames]
        grouped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = grouped or error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return lines


def _place(file: str, line: int) -> str:
    return f"{'/'.join(Path(file).parts[-3:])}:{line}"


class _Record(logging.LogRecord):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._request_id = request_id.get()
        self._trace = _trace(self.exc_info[1]) if self.exc_info else []
        self.exc_info = None
        if _is_ours(self):
            self.msg = _harmless(self.msg)
            if isinstance(self.args, tuple):
                self.args = tuple(map(_harmless, self.args))
            return
        # A message without arguments may have been formatted before it was logged.
        template = (
            isinstance(self.msg, str) and (self.args or self.name in _PLAIN_SPEAKERS) and "Traceback" not in self.msg
        )
        words = re.sub(r"%(\(\w+\))?[-#.\d]*[a-z]", "...", self.msg.strip()) if template else "Message withheld"
        self.msg, self.args = f"{words} ({_place(self.pathname, self.lineno)})", None


def _harmless(value: object) -> object:
    return _describe(value) if isinstance(value, BaseException) else value


class _Formatter(logging.Formatter):
    def __init__(self, role: str, plain: bool) -> None:
        super().__init__()
        self._role, self._plain = role, plain

    def format(self, record: logging.LogRecord) -> str:
        moment, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        message = without_password(record.getMessage())
        fields = {"request_id": getattr(record, "_request_id", None), "error": getattr(record, "_trace", None) or None}
        if _is_ours(record):
            extra = (name for name in vars(record) if name not in _STANDARD_FIELDS and name[0] != "_")
            fields |= {name: _harmless(getattr(record, name)) for name in extra}
        fields = {name: value for name, value in fields.items() if value is not None}
        if self._plain:
            details = "".join(f" {name}={json.dumps(value, default=str)}" for name, value in fields.items())
            printable = "".join(char if char.isprintable() else " " for char in message)
            return f"{moment.astimezone():%H:%M:%S} {level} {self._role}: {printable}{details}"
        head = {"time": moment.isoformat(timespec="milliseconds"), "level": level, "process": self._role}
        return json.dumps(head | {"logger": record.name, "message": message} | fields, default=str)
