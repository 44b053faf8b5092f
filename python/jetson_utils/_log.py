"""The log, which the networks and the streams write to as well."""

import sys
from ctypes import c_char_p, c_int

from ._library import LOG_FLAGS, PathLike, declare, decode, encode, fallible, usage

_write = declare("fvc_log", None, c_int, c_char_p)
_get_level = declare("fvc_log_get_level", c_int)
_set_level = declare("fvc_log_set_level", None, c_int)
_level_named = declare("fvc_log_level_named", c_int, c_char_p)
_set_file = fallible("fvc_log_set_file", c_char_p)
check_log = fallible("fvc_log_check")
_get_file = declare("fvc_log_get_file", c_char_p)

_LEVELS = ("silent", "error", "warning", "success", "info", "verbose", "debug")


def _log(level: str, text: str) -> None:
    if sys.stdout:
        sys.stdout.flush()  # so that what was printed earlier comes first
    _write(_LEVELS.index(level), encode(f"{text}\n"))


class Log:
    @staticmethod
    def Error(text: str) -> None:
        _log("error", text)

    @staticmethod
    def Warning(text: str) -> None:
        _log("warning", text)

    @staticmethod
    def Success(text: str) -> None:
        _log("success", text)

    @staticmethod
    def Info(text: str) -> None:
        _log("info", text)

    @staticmethod
    def Verbose(text: str) -> None:
        _log("verbose", text)

    @staticmethod
    def Debug(text: str) -> None:
        _log("debug", text)

    @staticmethod
    def GetLevel() -> str:
        return _LEVELS[int(_get_level())]

    @staticmethod
    def SetLevel(level: str) -> None:
        _set_level(_level_named(encode(level)))

    @staticmethod
    def GetFilename() -> str:
        return decode(_get_file())

    @staticmethod
    def SetFilename(filename: PathLike) -> None:
        """A path, "stdout" or "stderr"."""
        _set_file("jetson.utils -- failed to open the log", encode(filename))

    @staticmethod
    def Usage() -> str:
        return usage(LOG_FLAGS)


logUsage = Log.Usage
