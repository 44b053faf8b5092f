"""A base class that makes __buffer__() count before Python 3.12, where that became the rule."""

import ctypes
import sys
from ctypes import c_char_p, c_int, c_uint, c_void_p, py_object
from typing import TYPE_CHECKING, Any

_GET_BUFFER_SLOT = 1
_DEFAULT_FLAGS, _BASE_TYPE = 1 << 18, 1 << 10


class _Slot(ctypes.Structure):
    _fields_ = (("slot", c_int), ("function", c_void_p))


class _Spec(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("basic_size", c_int),
        ("item_size", c_int),
        ("flags", c_uint),
        ("slots", ctypes.POINTER(_Slot)),
    )


_GetBuffer = ctypes.PYFUNCTYPE(c_int, py_object, c_void_p, c_int)
_export = _GetBuffer(("PyObject_GetBuffer", ctypes.pythonapi))


def _get_buffer(exporter: Any, view: int, flags: int) -> int:
    try:
        return int(_export(exporter.__buffer__(flags), view, flags))
    except Exception:
        return -1  # ctypes cannot pass the exception on, so the caller raises one of its own


if TYPE_CHECKING or not (3, 9) <= sys.version_info < (3, 12):  # before 3.9 a spec has no such slot
    Exporter = object
else:
    _callback = _GetBuffer(_get_buffer)
    _slots = (_Slot * 2)((_GET_BUFFER_SLOT, ctypes.cast(_callback, c_void_p)))
    _spec = _Spec(b"jetson_utils.Exporter", 0, 0, _DEFAULT_FLAGS | _BASE_TYPE, _slots)
    _make_type = ctypes.PYFUNCTYPE(py_object, ctypes.POINTER(_Spec))
    Exporter = _make_type(("PyType_FromSpec", ctypes.pythonapi))(_spec)
