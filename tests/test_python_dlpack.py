"""Our side of DLPack, with a consumer that needs no GPU because it never reads an element."""

import ctypes
import threading
import weakref

import pytest

import fovea
from fovea import _arrays

FLOAT32 = 1
api = ctypes.pythonapi
get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", api)
)
set_name = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", api)
)
CONSUMED = b"used_dltensor"


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),  # called without the GIL
    )


class Owner:
    pass


def lend(shape):
    """A capsule, what it holds, and a weak reference to the owner of the memory."""
    owner = Owner()
    capsule = fovea.DeviceArray(owner, 3, 4096, FLOAT32, shape).__dlpack__(max_version=(1, 0))
    tensor = ManagedTensor.from_address(get_pointer(capsule, b"dltensor"))
    return capsule, tensor, weakref.ref(owner)


def test_a_capsule_describes_its_array_and_frees_it_unless_consumed():
    capsule, tensor, owner = lend((2, 5))
    assert (tensor.data, tensor.byte_offset, tensor.device[:]) == (4096, 0, [2, 3])
    assert (tensor.code, tensor.bits, tensor.lanes) == (2, 32, 1)
    assert (tensor.shape[: tensor.rank], tensor.strides[: tensor.rank]) == ([2, 5], [5, 1])
    assert owner()
    del capsule
    assert not owner()


def test_a_consumer_may_free_it_from_any_thread():
    capsule, tensor, owner = lend((2, 5))
    set_name(capsule, CONSUMED)
    del capsule
    assert owner()
    thread = threading.Thread(target=tensor.deleter, args=[ctypes.addressof(tensor)])
    thread.start()
    thread.join()
    assert not owner()


def test_an_empty_array_has_no_address():
    _capsule, tensor, _ = lend((0, 5))
    assert tensor.data is None


def test_a_pair_of_halves_is_not_a_float():
    capsule, tensor, _ = lend((2, 5))
    assert _arrays._view_dlpack(capsule, 1)[:4] == (4096, "float32", (2, 5), None)
    tensor.bits, tensor.lanes = 16, 2
    with pytest.raises(fovea.ShapeError, match="16 bits x 2"):
        _arrays._view_dlpack(capsule, 1)
