"""cudaMemory and cudaImage."""

import ctypes
import operator
import os
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Dict, List, Optional, Sequence, Tuple, Union

from ._buffers import Exporter
from ._library import (
    OUT,
    PICTURE,
    Picture,
    address,
    declare,
    decode,
    describe,
    encode,
    fallible,
    numbers,
    whole,
)

_allocate = fallible("fvc_allocate", c_size_t, c_bool, OUT)
_release = declare("fvc_release", None, c_void_p)
_is_on_host = declare("fvc_is_on_host", c_bool, c_void_p)
_format_name = declare("fvc_format_name", c_char_p, c_int)
_format_parse = fallible("fvc_format_parse", c_char_p, POINTER(c_int))
_format_channels = declare("fvc_format_channels", c_int, c_int)
_picture_bytes = fallible("fvc_picture_bytes", PICTURE, POINTER(c_size_t))

YUV_FORMATS = ("i420", "yv12", "nv12", "uyvy", "yuyv", "yvyu")

Index = Union[int, Tuple[int, ...]]


class _Allocation:
    """Frees memory once no image, copy of an image or array refers to it."""

    def __init__(self, pointer: int) -> None:
        self._pointer, self._release = pointer, _release

    def __del__(self) -> None:
        self._release(self._pointer)


def _is_readable(pointer: int) -> bool:
    """Has the kernel read a byte there, as it answers a bad address with an error."""
    ends = os.pipe()
    try:
        return os.write(ends[1], (ctypes.c_char * 1).from_address(pointer)) == 1
    except OSError:
        return False
    finally:
        for end in ends:
            os.close(end)


class cudaMemory(Exporter):
    """Zeroed bytes for the GPU, which the CPU can address too if they are `mapped`."""

    def __init__(self, size: int, mapped: bool = True, freeOnDelete: bool = True) -> None:
        if not 0 < operator.index(size) < 2**63:
            raise Exception(f"jetson.utils -- cannot allocate {size} bytes")
        pointer = c_void_p()
        _allocate("jetson.utils -- failed to allocate memory", int(size), bool(mapped), pointer)
        self._hold(pointer.value or 0, int(size), mapped, freeOnDelete)

    def _hold(self, pointer: int, size: int, mapped: bool, owns: bool) -> None:
        self._ptr, self._size, self._mapped = pointer, size, bool(mapped)
        self._allocation = _Allocation(pointer) if owns else None
        self.stream: Optional[int] = None
        self.event: Optional[int] = None

    @property
    def ptr(self) -> int:
        return self._ptr

    gpudata = ptr

    @property
    def size(self) -> int:
        """In bytes."""
        return self._size

    @property
    def mapped(self) -> bool:
        return self._mapped

    @property
    def freeOnDelete(self) -> bool:
        return self._allocation is not None

    def _bytes(self) -> memoryview:
        """A view that keeps the memory alive."""
        if not self._mapped:
            raise Exception("jetson.utils -- the CPU can address only memory that is mapped")
        array = (ctypes.c_char * self._size).from_address(self._ptr)
        vars(array)["allocation"] = self._allocation
        return memoryview(array).cast("B")

    def __buffer__(self, flags: int) -> memoryview:
        return self._bytes()

    def __reduce__(self) -> str:
        raise TypeError("a pointer cannot be pickled or copied; use cudaToNumpy() or cudaMemcpy()")

    def _fields(self) -> List[Tuple[str, object]]:
        return [
            ("ptr", hex(self._ptr)),
            ("size", self._size),
            ("mapped", str(self._mapped).lower()),
            ("freeOnDelete", str(self.freeOnDelete).lower()),
        ]

    def __repr__(self) -> str:
        return describe(type(self).__name__, self._fields(), 10)


def parse_format(name: str) -> int:
    number = c_int()
    _format_parse("jetson.utils -- invalid format", encode(name), number)
    return number.value


def _byte_count(picture: Picture) -> int:
    size = c_size_t()
    _picture_bytes("jetson.utils -- invalid image", picture, size)
    return size.value


class cudaImage(cudaMemory):
    """
    Pixels in packed rows, with their channels side by side.

    `like` supplies what is not given of the size and the format. With `ptr` the image borrows
    memory, such as a PyTorch tensor's, which must outlive it.
    """

    def __init__(
        self,
        width: float = 0,
        height: float = 0,
        format: Optional[str] = None,
        timestamp: int = 0,
        mapped: Optional[bool] = None,
        freeOnDelete: Optional[bool] = None,
        ptr: int = 0,
        like: Optional["cudaImage"] = None,
    ) -> None:
        if like is not None:
            like = require_image(like)
            width, height, format = (
                width or like.width,
                height or like.height,
                format or like.format,
            )
        picture = Picture(None, whole(width), whole(height), parse_format(format or "rgb8"))
        size = _byte_count(picture)
        if address(ptr):
            self._borrow(ptr, size, bool(mapped))
        else:
            super().__init__(size, mapped in (None, True), freeOnDelete in (None, True))
        picture.data = self._ptr
        self._describe(picture, timestamp)

    def _borrow(self, pointer: int, size: int, mapped: bool) -> None:
        if not _is_on_host(pointer):
            if mapped:
                raise Exception(f"jetson.utils -- {pointer:#x} is on the GPU, and not mapped")
        elif not (_is_readable(pointer) and _is_readable(pointer + size - 1)):
            raise Exception(f"jetson.utils -- there are no {size} bytes to use at {pointer:#x}")
        self._hold(pointer, size, mapped, False)

    def _describe(self, picture: Picture, timestamp: int) -> None:
        self._picture, self._timestamp = picture, operator.index(timestamp)
        self._format = decode(_format_name(picture.format))
        self._channels = int(_format_channels(picture.format))
        self._values: Any = None

    @classmethod
    def _adopt(cls, picture: Picture, timestamp: int) -> "cudaImage":
        """Takes over a mapped picture that the library made."""
        image = cls.__new__(cls)
        image._hold(picture.data, _byte_count(picture), True, True)
        image._describe(picture, timestamp)
        return image

    @property
    def width(self) -> int:
        return int(self._picture.width)

    @property
    def height(self) -> int:
        return int(self._picture.height)

    @property
    def channels(self) -> int:
        return self._channels

    @property
    def shape(self) -> Tuple[int, int, int]:
        return self.height, self.width, self._channels

    @property
    def format(self) -> str:
        return self._format

    @property
    def timestamp(self) -> int:
        """In nanoseconds."""
        return self._timestamp

    @property
    def _is_float(self) -> bool:
        return self._format.endswith("32f")

    @property
    def _array_shape(self) -> Tuple[int, int, int]:
        return (1, 1, self._size) if self._format in YUV_FORMATS else self.shape

    @property
    def __cuda_array_interface__(self) -> Dict[str, Any]:
        return {
            "shape": self._array_shape,
            "typestr": "<f4" if self._is_float else "<u1",
            "data": (self._ptr, False),
            "version": 3,
        }

    @property
    def __array_interface__(self) -> Optional[Dict[str, Any]]:
        return self.__cuda_array_interface__ if self._mapped else None

    def __buffer__(self, flags: int) -> Any:
        return self._bytes().cast("f" if self._is_float else "B", self._array_shape)

    def __len__(self) -> int:
        return self.width * self.height

    def _locate(self, key: Index) -> slice:
        """The place among the image's values of a pixel, or of one channel of it."""
        if self._format in YUV_FORMATS:
            raise Exception(f"jetson.utils -- convert an image in {self._format} to index it")
        if self._values is None:
            self._values = self._bytes().cast("f" if self._is_float else "B")
        indices = key if isinstance(key, tuple) else (key,)
        if not 1 <= len(indices) <= 3:
            raise IndexError(f"an image takes [n], [y, x] or [y, x, channel], not {key!r}")
        place = 0
        for index, size in zip(indices, self.shape if len(indices) > 1 else [len(self)]):
            if not -size <= operator.index(index) < size:
                raise IndexError(f"{key!r} is outside an image of shape {self.shape}")
            place = place * size + int(index) % size
        count = 1 if len(indices) == 3 else self._channels
        return slice(place * count, (place + 1) * count)

    def __getitem__(self, key: Index) -> Any:
        place = self._locate(key)
        values = tuple(self._values[place])
        return values if len(values) > 1 else values[0]

    def __setitem__(self, key: Index, value: Union[float, Sequence[float]]) -> None:
        place = self._locate(key)
        count = place.stop - place.start
        given: Any = value if hasattr(value, "__len__") else [value] * count
        for i, number in enumerate(numbers(given, "the pixel", count), place.start):
            self._values[i] = number if self._is_float else int(min(max(0.0, number), 255))

    def _fields(self) -> List[Tuple[str, object]]:
        fields = super()._fields()
        fields[2:2] = [(n, getattr(self, n)) for n in ("width", "height", "channels", "format")]
        return [*fields, ("timestamp", f"{self._timestamp / 1e9:f}")]


def require_memory(given: object) -> cudaMemory:
    if not isinstance(given, cudaMemory):
        raise TypeError(
            f"jetson.utils -- expected a cudaImage, got {type(given).__name__};"
            " cudaFromNumpy() makes one of an array"
        )
    return given


def require_image(given: object) -> cudaImage:
    memory = require_memory(given)
    if not isinstance(memory, cudaImage):
        raise TypeError("jetson.utils -- expected a cudaImage, got a cudaMemory, which has no size")
    return memory


def picture_of(image: object, width: float = 0, height: float = 0, format: str = "") -> Picture:
    """An image for C. The rest is for the old form of a call, which may pass bare memory."""
    if isinstance(image, cudaImage) or not format:
        return require_image(image)._picture
    memory = require_memory(image)
    picture = Picture(memory.ptr, whole(width), whole(height), parse_format(format))
    if _byte_count(picture) > memory.size:
        raise Exception(
            f"jetson.utils -- {memory.size} bytes cannot hold {width}x{height} {format}"
        )
    return picture


def require_alike(input: Picture, output: Picture, *fields: str) -> None:
    if any(getattr(input, field) != getattr(output, field) for field in fields):
        a, b = (f"{p.width}x{p.height} {decode(_format_name(p.format))}" for p in (input, output))
        raise TypeError(f"jetson.utils -- {a} and {b} must agree in {' and '.join(fields)}")


def pass_timestamp(input: object, output: object) -> None:
    if isinstance(input, cudaImage) and isinstance(output, cudaImage):
        output._timestamp = input.timestamp
