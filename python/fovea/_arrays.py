"""Arrays of NumPy and of GPU libraries, in and out without copies."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _native
from ._errors import DeviceError, ShapeError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._native import Handle, Place, Shape, Tensor
    from ._runner import Opened

# By fv_dtype.
DTYPES: dict[int, np.dtype[Any]] = {
    1: np.dtype("float32"),
    2: np.dtype("uint8"),
    3: np.dtype("int8"),
    4: np.dtype("uint16"),
    5: np.dtype("int16"),
    6: np.dtype("int32"),
    7: np.dtype("int64"),
    9: np.dtype("bool"),
    10: np.dtype("float16"),
    11: np.dtype("float64"),
    12: np.dtype("uint32"),
    13: np.dtype("uint64"),
}
_CODES = {dtype: code for code, dtype in DTYPES.items()}

_DLPACK_KINDS = {"i": 0, "u": 1, "f": 2, "b": 6}
# Kind, bits and lanes.
_DLPACK_TYPES = {code: (_DLPACK_KINDS[t.kind], 8 * t.itemsize, 1) for code, t in DTYPES.items()}
_FROM_DLPACK_TYPES = {kind: DTYPES[code] for code, kind in _DLPACK_TYPES.items()}
_DLPACK_CUDA, _DLPACK_CUDA_MANAGED = 2, 13
# In CUDA's own numbering, which both protocols use.
_DEFAULT_STREAM = 1


def code_of(dtype: np.dtype[Any]) -> int:
    try:
        return _CODES[dtype]
    except KeyError:
        raise ShapeError(f"Fovea takes no arrays of {dtype}") from None


def _is_torch(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_on_gpu(array: Any) -> bool:
    if _is_torch(array):
        return bool(array.is_cuda)
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED)
    # Mapped memory offers both interfaces, and every device can take it as the host's.
    is_mapped = getattr(array, "__array_interface__", None) is not None
    return not is_mapped and hasattr(array, "__cuda_array_interface__")


def to_numpy(array: Any, expected: str = "an array of numbers") -> NDArray[Any]:
    """A view of an array on the host."""
    if hasattr(array, "__dlpack__") and not hasattr(array, "__array__"):
        return np.from_dlpack(array)
    converted = np.asarray(array)
    if converted.dtype.kind in "OSU":
        raise TypeError(f"expected {expected}, got {type(array).__name__}")
    return converted


class GpuView(NamedTuple):
    """Another library's array, which stays where it is while this lasts."""

    address: int
    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape | None  # in bytes; None if it is dense
    gpu: int | None  # None if the array does not say
    stream: int | None  # that may still be writing it
    keeper: object

    def wait_for(self, opened: Opened) -> None:
        """Makes sure that the next run will find the elements."""
        if opened.gpu < 0 or self.gpu not in (opened.gpu, None):
            where = "a GPU" if self.gpu is None else f"cuda:{self.gpu}"
            raise DeviceError(f"an input lies on {where}, but the model runs on {opened.device}")
        if self.stream is not None:
            _native.wait_for_stream(opened.handle, self.stream)


def _unless_dense(strides: Shape, shape: Shape, dense: int) -> Shape | None:
    for size, stride in zip(reversed(shape), reversed(strides)):
        if stride != dense and size != 1 and 0 not in shape:
            return strides
        dense *= size
    return None


def _view_dlpack(capsule: object, stream: int) -> GpuView:
    address, gpu, kind, shape, steps = _native.read_dlpack(capsule)
    dtype = _FROM_DLPACK_TYPES.get(kind)
    if dtype is None:
        raise ShapeError(
            "Fovea takes no arrays of DLPack's type {} with {} bits x {}".format(*kind)
        )
    size = dtype.itemsize
    strides = None if steps is None else _unless_dense(tuple(s * size for s in steps), shape, size)
    return GpuView(address, dtype, shape, strides, gpu, stream, capsule)


def _view_interface(array: Any) -> GpuView:
    interface = array.__cuda_array_interface__
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    strides = tuple(interface.get("strides") or ())
    if len(strides) not in (0, len(shape)) or interface.get("mask") is not None:
        raise ShapeError(f"a GPU array of shape {shape} has a mask, or the strides {strides}")
    # Before version 3 an array could not name its stream.
    stream = interface.get("stream", _DEFAULT_STREAM)
    gaps = _unless_dense(strides, shape, dtype.itemsize)
    return GpuView(interface["data"][0] or 0, dtype, shape, gaps, None, stream, array)


def view_on_gpu(array: Any) -> GpuView:
    if hasattr(array, "__dlpack__"):
        return _view_dlpack(array.__dlpack__(stream=_DEFAULT_STREAM), _DEFAULT_STREAM)
    return _view_interface(array)


@functools.lru_cache
def _torch_codes(torch: Any) -> dict[object, int]:
    return {getattr(torch, dtype.name, None): code for code, dtype in DTYPES.items()}


def take_plain_torch(array: Any, opened: Opened) -> Tensor | None:
    """A contiguous PyTorch tensor on the runner's GPU, once it is written; None for all else.

    DLPack does the same, but at several times the cost.
    """
    torch, gpu = sys.modules.get("torch"), opened.gpu
    if torch is None or gpu < 0 or type(array) is not torch.Tensor or array.get_device() != gpu:
        return None
    code = _torch_codes(torch).get(array.dtype)
    if code is None or not array.is_cuda or not array.is_contiguous():
        return None
    _native.wait_for_stream(opened.handle, torch._C._cuda_getCurrentRawStream(gpu))
    return array.data_ptr(), code, True, array.shape


def share_with_torch(snapshot: Handle, gpu: int, outputs: list[Place]) -> list[Any]:
    take, lend = sys.modules["torch"].from_dlpack, _native.make_dlpack
    return [
        take(lend(snapshot, at, gpu, _DLPACK_TYPES[code], shape)) for at, code, shape in outputs
    ]


class DeviceArray:
    """An output on the GPU, for any library that takes DLPack or `__cuda_array_interface__`.

    It owns its memory, which no stream is still writing.
    """

    __slots__ = ("_address", "_gpu", "_snapshot", "dtype", "shape")

    def __init__(self, snapshot: Handle, gpu: int, address: int, code: int, shape: Shape) -> None:
        self._snapshot, self._gpu, self._address = snapshot, gpu, address
        self.dtype, self.shape = DTYPES[code], shape

    def __repr__(self) -> str:
        return f"<fovea.DeviceArray {self.dtype} {self.shape} on cuda:{self._gpu}>"

    def __array__(self, *_: object, **__: object) -> NDArray[Any]:
        raise TypeError("a DeviceArray lies on the GPU; give the engine host arrays to get NumPy's")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (0 if 0 in self.shape else self._address, False),
            "strides": None,
            "stream": None,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self._gpu

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"a DeviceArray can only be shared, on cuda:{self._gpu}")
        kind = _DLPACK_TYPES[code_of(self.dtype)]
        return _native.make_dlpack(self._snapshot, self._address, self._gpu, kind, self.shape)


def share_like(example: Any, snapshot: Handle, gpu: int, outputs: list[Place]) -> list[Any]:
    """A snapshot's outputs as arrays of the library that `example` is from, if they can be."""
    if _is_torch(example):
        return share_with_torch(snapshot, gpu, outputs)
    arrays = [DeviceArray(snapshot, gpu, *output) for output in outputs]
    if hasattr(example, "__array_namespace__"):
        library = example.__array_namespace__()
    else:
        library = sys.modules.get(type(example).__module__.partition(".")[0])
    return list(map(library.from_dlpack, arrays)) if hasattr(library, "from_dlpack") else arrays
