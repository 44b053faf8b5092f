"""The library's failures as exceptions, and its messages in `logging`."""

from __future__ import annotations

import atexit
import logging

from . import _native


class Error(Exception):
    """A failure that the library reported. The kinds below are also built-in exceptions."""


class ArgumentError(Error, ValueError):
    """An option is wrong, or the object is closed."""


class FileError(Error, OSError):
    """A file or stream cannot be read or written."""


class FormatError(Error, ValueError):
    """The data is cut, corrupt, of another kind or a newer release, or past a limit."""


class UnsupportedError(Error, NotImplementedError):
    """It is valid, but Fovea or the device cannot do it."""


class ShapeError(Error, ValueError):
    """An array's shape, element type or strides do not fit."""


class OutOfMemoryError(Error, MemoryError):
    """The host's or the device's memory ran out."""


class DeviceError(Error, RuntimeError):
    """The device is missing or failed."""


_BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: FileError,
    3: FormatError,
    4: FormatError,
    5: UnsupportedError,
    6: ShapeError,
    7: FormatError,
    8: OutOfMemoryError,
    9: DeviceError,
}
_BY_LOG_LEVEL = {0: logging.WARNING, 1: logging.INFO}

logger = logging.getLogger("fovea")


def _make_error(status: int, message: str) -> Error:
    return _BY_STATUS.get(status, Error)(message)


def _log(level: int, message: str) -> None:
    # A wrong guess gives wrong results and no error, and Python hides INFO unless it is asked.
    is_guess = message.startswith("guessed ")
    logger.log(logging.WARNING if is_guess else _BY_LOG_LEVEL.get(level, logging.DEBUG), message)


_native.hook(_log, _make_error)
# The library's own threads must not call into an interpreter that is going down.
atexit.register(_native.hook, None, _make_error)
