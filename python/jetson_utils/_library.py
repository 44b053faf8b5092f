"""libfovea-compat through ctypes, which suits every Python from 3.6 and releases the GIL."""

import ctypes
import os
import threading
from ctypes import POINTER, c_bool, c_char_p, c_double, c_float, c_int, c_void_p
from pathlib import Path
from typing import Any, Callable, Iterable, List, Mapping, Optional, Sequence, Tuple, Union

SONAME = "libfovea-compat.so.0"

TIMEOUT, END = 11, 12  # of fv_status

PathLike = Union[str, bytes, "os.PathLike[str]"]


def _load() -> ctypes.CDLL:
    """From a wheel or a build folder, or else from where `make install` put it."""
    packages = Path(__file__).absolute().parents[1]
    for folder in (packages / "fovea" / "lib", packages.parent, packages.parent.parent):
        if (folder / SONAME).exists():
            return ctypes.CDLL(str(folder / SONAME))
    return ctypes.CDLL(SONAME)


_library = _load()


class Error(ctypes.Structure):
    _fields_ = (("status", c_int), ("message", ctypes.c_char * 2044))

    def exception(self, context: str) -> Exception:
        """A plain Exception, as the original raises."""
        return Exception(f"{context}: {decode(self.message)}")


class Picture(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("width", c_int), ("height", c_int), ("format", c_int))


class Color(ctypes.Structure):
    _fields_ = tuple((channel, c_float) for channel in "rgba")


PICTURE = POINTER(Picture)
OUT = POINTER(c_void_p)


def declare(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    function = _library[name]
    function.restype, function.argtypes = result, parameters
    return function


def fallible(name: str, *parameters: Any) -> Callable[..., None]:
    """Declares a function that ends in an fv_error. Calls start with what to say on failure."""
    function = declare(name, c_int, *parameters, POINTER(Error))

    def call(context: str, *arguments: Any) -> None:
        error = Error()
        if function(*arguments, error):
            raise error.exception(context)

    return call


def encode(text: PathLike) -> bytes:
    # Python 3.6 takes the C locale for ASCII, in which os.fsencode() would refuse much.
    given = os.fspath(text)
    encoded = given if isinstance(given, bytes) else given.encode("utf-8", "surrogateescape")
    if b"\0" in encoded:
        raise ValueError(f"{text!r} contains a null character")
    return encoded


def decode(text: Optional[bytes]) -> str:
    return (text or b"").decode("utf-8", "replace")


def whole(number: float) -> int:
    """Truncates to a C int, which ctypes would let wrap around."""
    if not -(2**31) <= number < 2**31:
        raise ValueError(f"{number} is out of range")
    return int(number)


def address(handle: Optional[int]) -> Optional[int]:
    """A pointer, a stream or an event. ctypes would take text for one too."""
    if handle is not None and not (isinstance(handle, int) and 0 <= handle < 2**64):
        raise TypeError(f"{handle!r} is not a pointer, a stream or an event")
    return handle or None


def numbers(given: Iterable[float], what: str, *counts: int) -> List[float]:
    found = [float(number) for number in given]
    if len(found) not in counts:
        raise ValueError(f"{what} needs {' or '.join(map(str, counts))} numbers, got {given!r}")
    return found


def describe(kind: str, fields: Iterable[Tuple[str, object]], column: int) -> str:
    """An object as the original prints it, with its values from `column` on."""
    lines = (f"   -- {name + ':':{column - 1}} {value}" for name, value in fields)
    return "\n".join([f"<{kind} object>", *lines])


class Handle:
    """Owns a C object that one thread at a time may use: `with handle as pointer`."""

    def __init__(self, pointer: c_void_p, destroy: Callable[[c_void_p], None], name: str) -> None:
        self._pointer: Optional[c_void_p] = pointer
        self._destroy, self._name = destroy, name
        self._lock = threading.RLock()
        self._process = os.getpid()

    def __enter__(self) -> c_void_p:
        # A fork copies neither the object's threads nor its hold on the GPU.
        if self._process != os.getpid():
            raise Exception(f"{self._name} belongs to the parent process; make one in each worker")
        self._lock.acquire()
        if self._pointer is None:
            self._lock.release()
            raise Exception(f"{self._name} is closed")
        return self._pointer

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def close(self, getpid: Callable[[], int] = os.getpid) -> None:
        """`getpid` is bound early because modules are emptied while the interpreter exits."""
        if self._process == getpid():
            with self._lock:
                pointer, self._pointer = self._pointer, None
                if pointer is not None:
                    self._destroy(pointer)

    __del__ = close

    def __reduce__(self) -> str:
        raise TypeError(f"{self._name} cannot be pickled; make one in each worker")


_parse = fallible("fvc_args_parse", c_int, POINTER(c_char_p), OUT)
_destroy_args = declare("fvc_args_destroy", None, c_void_p)
_has = declare("fvc_args_has", c_bool, c_void_p, c_char_p)
_text = declare("fvc_args_text", c_char_p, c_void_p, c_char_p, c_char_p)
_number = fallible("fvc_args_number", c_void_p, c_char_p, c_double, c_double, POINTER(c_double))
_position = declare("fvc_args_position", c_char_p, c_void_p, c_int)
_warn_unknown = declare("fvc_args_warn_unknown", None, c_void_p, ctypes.c_uint)
_usage = declare("fvc_usage", c_void_p, ctypes.c_uint)
_free = declare("fv_free", None, c_void_p)

# The fvc_flags that follow those of the networks.
SOURCE_FLAGS, OUTPUT_FLAGS, LOG_FLAGS = 1 << 7, 1 << 8, 1 << 9


class CommandLine:
    """A command line under the original's rules. ctypes passes it as an fvc_args."""

    def __init__(self, argv: Iterable[PathLike]) -> None:
        if isinstance(argv, (str, bytes)):
            raise TypeError(f"argv is a list of strings, not {argv!r}")
        words = [encode(word) for word in argv]
        self._as_parameter_ = pointer = c_void_p()
        array = (c_char_p * len(words))(*words)
        _parse("jetson.utils -- failed to read argv", len(words), array, pointer)
        self._handle = Handle(pointer, _destroy_args, "argv")

    def has(self, name: str) -> bool:
        return bool(_has(self, encode(name)))

    def text(self, name: str, otherwise: str = "") -> str:
        return os.fsdecode(_text(self, encode(name), encode(otherwise)))

    def number(self, name: str, otherwise: float, low: float, high: float) -> float:
        value = c_double(otherwise)
        _number("jetson.utils -- failed to read argv", self, encode(name), low, high, value)
        return value.value

    def position(self, index: int) -> str:
        return os.fsdecode(_position(self, whole(index)) or b"")

    def warn_unknown(self, flag_sets: int) -> None:
        _warn_unknown(self, flag_sets)


def _flag_value(value: object) -> bytes:
    if isinstance(value, (bytes, os.PathLike)):
        return encode(value)
    return encode(str(int(value) if isinstance(value, bool) else value))


def command_line(argv: Sequence[PathLike], flags: Mapping[str, object]) -> CommandLine:
    """`argv`, and those of `flags` that it lacks and that are not None."""
    given = CommandLine(argv)
    extra = [
        encode(f"--{name}=") + _flag_value(value)
        for name, value in flags.items()
        if value is not None and not given.has(name)
    ]
    return CommandLine([*argv, *extra]) if extra else given


def usage(flag_sets: int) -> str:
    text = _usage(flag_sets)
    if not text:
        raise MemoryError
    try:
        return decode(ctypes.string_at(text))
    finally:
        _free(text)
