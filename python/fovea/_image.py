from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _arrays, _native, _values
from ._errors import ArgumentError, FormatError, ShapeError
from ._values import Path

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._native import Handle, Shape
    from ._runner import Opened

Format = Literal["rgb", "bgr", "rgba", "bgra", "grey", "nv12", "i420"]
# In the order of fv_pixel_format, with the length of each one's last axis.
_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "grey": 1, "nv12": 1, "i420": 1}
_FORMATS = tuple(_CHANNELS)
_USUAL_FORMATS = {1: "grey", 3: "rgb", 4: "rgba"}
_BYTE = np.dtype(np.uint8)
_MOST_BYTES = 2**31 - 1  # so that a C int holds each side


class Image:
    """A photo or a frame: a JPEG or PNG file, its bytes, a Pillow image or an array.

    A task takes those directly. Make an `Image` to name the `format` of an array, such as "bgr"
    for OpenCV's. An array is uint8, as height x width x channels, on the host or a GPU, and is
    not copied. NV12 and I420 come as one channel of 1.5 times the height.

    Attributes:
        source: The file or stream that it came from, if any.
        frame: Its number in a video.
        time: Its time in a video, in seconds.
    """

    source: str | None = None
    frame = 0
    time: float | None = None
    # None for an array on a GPU, which is looked at anew for each run.
    _host_handle: Handle | None = None

    def __init__(self, source: Any, format: Format | None = None) -> None:
        if format is not None:
            _values.choose("format", format, _FORMATS)
        self._format = format and format.lower()
        if type(source) is np.ndarray:
            self._borrow(source)
        elif isinstance(source, (str, os.PathLike, bytes, bytearray)) or _is_pillow(source):
            if format is not None:
                raise ArgumentError(f"only an array has a format, not a {type(source).__name__}")
            self._read(source)
        elif _arrays.is_on_gpu(source):
            self._array = source
        else:
            expected = "an image: a path, the bytes of a file, a Pillow image or an array"
            self._borrow(_arrays.to_numpy(source, expected))

    def _read(self, source: Any) -> None:
        if isinstance(source, (bytes, bytearray)):
            self._host_handle = _native.decode_image(bytes(source))
        elif _is_pillow(source):
            self._borrow(_from_pillow(source))
        else:
            self._host_handle = _native.load_image(os.fsencode(source))
            self.source = os.fsdecode(source)

    def _borrow(self, array: NDArray[Any]) -> None:
        format, width, height = _measure(array.dtype, array.shape, self._format)
        row = _row_stride(format, array.shape, array.strides)
        if row is None:
            array, row = array.copy(), width * _CHANNELS[format]
        self._array = array
        self._host_handle = _native.wrap_pixels(
            _native.address_of(array), False, _FORMATS.index(format), width, height, row
        )

    def _borrow_from_gpu(self, opened: Opened, keepers: list[object]) -> Handle:
        view = _arrays.view_on_gpu(self._array)
        format, width, height = _measure(view.dtype, view.shape, self._format)
        row = _row_stride(format, view.shape, view.strides)
        if row is None:
            raise ShapeError(
                f"the rows of an image on a GPU must be contiguous, but one of shape {view.shape} "
                f"has strides of {view.strides} bytes"
            )
        view.wait_for(opened)
        keepers.append(view)
        return _native.wrap_pixels(view.address, True, _FORMATS.index(format), width, height, row)

    @classmethod
    def _adopt(cls, handle: Handle, source: str | None, frame: int, time: float | None) -> Image:
        image = object.__new__(cls)
        image._host_handle, image.source, image.frame, image.time = handle, source, frame, time
        return image

    @property
    def _handle(self) -> Handle:
        if self._host_handle is None:
            raise ArgumentError("the image lies on a GPU; this needs a copy on the host")
        return self._host_handle

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        if self._host_handle is not None:
            return _native.image_size(self._host_handle)
        view = _arrays.view_on_gpu(self._array)
        return _measure(view.dtype, view.shape, self._format)[1:]

    def numpy(self) -> NDArray[np.uint8]:
        """A copy of the pixels as RGB, or as RGBA if they have an alpha."""
        return _native.copy_pixels(self._handle)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an Image gives only copies of its pixels")
        return np.asarray(self.numpy(), dtype)

    def save(self, path: Path) -> None:
        """Writes a .png or .jpg file."""
        _native.save_image(self._handle, os.fsencode(path))

    def encode(self, type: Literal["png", "jpeg"] = "png") -> bytes:
        """The bytes of such a file."""
        return _native.encode_image(self._handle, type)

    def _repr_png_(self) -> bytes | None:
        return None if self._host_handle is None else self.encode()

    def __reduce__(self) -> tuple[Any, ...]:
        known = {"source": self.source, "frame": self.frame, "time": self.time}
        return Image, (self.numpy(),), known

    def __repr__(self) -> str:
        width, height = self.size
        return f"<fovea.Image {width}x{height}{f' from {self.source}' if self.source else ''}>"


def as_image(source: Any) -> Image:
    return source if isinstance(source, Image) else Image(source)


def is_one_image(source: object) -> bool:
    """Of what can be iterated over, that which gives bytes or rows in place of images."""
    shape: Shape = getattr(source, "shape", ())
    is_pixels = len(shape) == 2 or (len(shape) == 3 and shape[2] in _USUAL_FORMATS)
    return is_pixels or isinstance(source, (bytes, bytearray))


def _is_pillow(source: object) -> bool:
    return isinstance(source, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def _from_pillow(image: Any) -> NDArray[Any]:
    """The pixels that Fovea would read from the same file, but for any turn that its EXIF asks."""
    if image.mode.startswith("I;16"):
        return np.asarray(np.rint(np.asarray(image) / 257), np.uint8)
    if image.mode in ("I", "F"):
        raise ShapeError(f"a Pillow image of mode {image.mode} has no known range; make it 8-bit")
    if image.mode == "La":
        image = image.convert("LA")  # the only mode that Pillow converts it to
    if image.mode in ("RGBA", "RGBa", "LA", "PA") or "transparency" in image.info:
        pillow = sys.modules["PIL.Image"]
        white = pillow.new("RGBA", image.size, "white")
        image = pillow.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode in ("RGB", "L") else image.convert("RGB"))


def _measure(dtype: np.dtype[Any], shape: Shape, format: str | None) -> tuple[str, int, int]:
    """The format, width and height of an array of pixels."""
    if dtype != _BYTE:
        raise ShapeError(f"an image must be uint8, from 0 to 255, but is {dtype}")
    channels = shape[2] if len(shape) == 3 else 1 if len(shape) == 2 else 0
    format = format or _USUAL_FORMATS.get(channels, "rgb")
    if channels != _CHANNELS[format] or 0 in shape:
        raise ShapeError(
            f"an image in {format} must be height x width x {_CHANNELS[format]}, but is {shape}"
            + _advice(shape)
        )
    height, width = shape[:2]
    if height * width * channels > _MOST_BYTES:
        raise FormatError(f"an image of {width}x{height} is too large")
    if format in ("nv12", "i420"):
        if height % 3 or width % 2:
            raise ShapeError(f"{format} needs an even width and 3 rows for every 2, not {shape}")
        height = height // 3 * 2
    return format, width, height


def _advice(shape: Shape) -> str:
    if len(shape) == 4:
        return "; a batch is a list of images"
    is_planar = len(shape) == 3 and shape[0] in _USUAL_FORMATS and shape[2] > max(_USUAL_FORMATS)
    return "; put its channels last" if is_planar else ""


def _row_stride(format: str, shape: Shape, strides: Shape | None) -> int | None:
    """Bytes from one row to the next, or None if the library cannot read the array as it lies."""
    channels = _CHANNELS[format]
    dense = shape[1] * channels
    if strides is None:
        return dense
    row = strides[0] if shape[0] > 1 else dense
    is_packed = (shape[1] == 1 or strides[1] == channels) and (channels == 1 or strides[2] == 1)
    return row if is_packed and (row == dense or (row > dense and format != "i420")) else None
