"""Arguments in the forms that the C API takes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any, Union

import numpy as np

from ._errors import ArgumentError

Path = Union[str, "os.PathLike[str]"]


def choose(name: str, given: str, choices: Sequence[str]) -> int:
    """The number of a C enum whose members are `choices`, in order."""
    if not isinstance(given, str) or given.lower() not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(choices)}, not {given!r}")
    return choices.index(given.lower())


def absolute(path: Path | None) -> bytes | None:
    """A path that still holds when it is next used, perhaps in another process."""
    return None if path is None else os.fsencode(os.path.abspath(path))


def names(given: Iterable[str]) -> tuple[bytes, ...]:
    return tuple(map(os.fsencode, [given] if isinstance(given, str) else given))


def setting(value: Any) -> bytes:
    """The value of a description's key, as the command line would give it."""
    if isinstance(value, os.PathLike):
        value = os.path.abspath(value)
    if isinstance(value, str):
        return os.fsencode(value)
    text = json.dumps(value, default=_plain)
    is_numbers = text.startswith("[") and not set('["') & set(text[1:])
    return (text[1:-1] if is_numbers else text).encode()


def _plain(value: object) -> object:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    raise TypeError(f"a setting cannot be a {type(value).__name__}")
