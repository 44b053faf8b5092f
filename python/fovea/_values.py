"""Arguments in the forms that the C API takes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Union

import numpy as np

from ._errors import ArgumentError

Path = Union[str, "os.PathLike[str]"]
# The keywords of a task whose text may be the name of a file.
_FILE_KEYS = ("config", "labels", "colors", "keypoints", "background")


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


def absolute_if_local(given: Any) -> Any:
    """The same for what may be a path, or else a name, a URI or no text at all."""
    is_local = isinstance(given, (str, os.PathLike)) and os.path.exists(given)
    return os.path.abspath(given) if is_local else given


def with_absolute_files(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {k: absolute_if_local(v) if k in _FILE_KEYS else v for k, v in keywords.items()}


def setting(key: str, value: Any) -> bytes:
    """The value of a description's key, as the command line would give it."""
    if isinstance(value, (str, os.PathLike)):
        return os.fsencode(value)
    if key == "labels":
        value = _labels(value)
    elif key == "track" and isinstance(value, bool):
        return b"bytetrack" if value else b"none"
    text = json.dumps(value, default=_plain)
    is_numbers = text.startswith("[") and not set('["') & set(text[1:]) and key != "labels"
    return (text[1:-1] if is_numbers else text).encode()


def _label(name: object) -> str:
    return name.decode() if isinstance(name, bytes) else str(name)


def _labels(given: Iterable[object]) -> list[str]:
    """From a sequence, or from names by class id, as training libraries keep them."""
    if isinstance(given, (set, frozenset)):
        raise TypeError("labels cannot be a set, which has no order")
    if not isinstance(given, Mapping):
        return list(map(_label, given))
    by_id = {str(number): _label(name) for number, name in given.items()}
    try:
        return [by_id[str(number)] for number in range(len(given))]
    except KeyError as missing:
        raise ArgumentError(f"labels has no name for the class {missing.args[0]}") from None


def _plain(value: object) -> object:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    raise TypeError(f"a setting cannot be a {type(value).__name__}")
