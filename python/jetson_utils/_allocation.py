"""Ways to get an image: new, copied, from NumPy and from a file."""

from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any, Optional, Tuple

from ._events import cudaStreamSynchronize
from ._library import PICTURE, PathLike, Picture, address, encode, fallible, whole
from ._memory import (
    cudaImage,
    cudaMemory,
    parse_format,
    pass_timestamp,
    picture_of,
    require_memory,
)
from ._operations import scaled

if TYPE_CHECKING:
    from numpy.typing import NDArray

_copy = fallible("fvc_copy", c_void_p, c_void_p, c_size_t, c_void_p)
_load = fallible("fvc_picture_load", c_char_p, c_int, PICTURE)
_save = fallible("fvc_picture_save", PICTURE, c_char_p, c_int)


def _allocate(
    size: int,
    width: float,
    height: float,
    format: Optional[str],
    timestamp: int,
    like: Optional[cudaMemory],
    mapped: bool,
) -> Any:
    if isinstance(like, cudaImage):
        return cudaImage(width, height, format, timestamp, mapped, like=like)
    if not (width or height):
        return cudaMemory(int(size) if like is None else require_memory(like).size, mapped)
    if not format:
        raise Exception("jetson.utils -- an image needs a format beside its width and height")
    return cudaImage(width, height, format, timestamp, mapped)


def cudaAllocMapped(
    size: int = 0,
    width: float = 0,
    height: float = 0,
    format: Optional[str] = None,
    timestamp: int = 0,
    like: Optional[cudaMemory] = None,
    clear: bool = True,
) -> Any:
    """A cudaImage, or for a `size` alone a cudaMemory, for CPU and GPU. It is always zeroed."""
    return _allocate(size, width, height, format, timestamp, like, True)


cudaMallocMapped = cudaAllocMapped


def cudaMalloc(
    size: int = 0,
    width: int = 0,
    height: int = 0,
    format: Optional[str] = None,
    timestamp: int = 0,
    like: Optional[cudaMemory] = None,
) -> Any:
    """As cudaAllocMapped(), in the GPU's own memory."""
    return _allocate(size, width, height, format, timestamp, like, False)


def cudaMemcpy(
    dst: Optional[cudaMemory] = None,
    src: Optional[cudaMemory] = None,
    mapped: bool = True,
    stream: Optional[int] = 0,
) -> Any:
    """Copies `src` to `dst`. Given only one of them, it returns a copy of that."""
    is_new = dst is None or src is None
    source = require_memory(dst if src is None else src)
    target = _allocate(0, 0, 0, None, 0, source, mapped) if is_new else require_memory(dst)
    if source.size != target.size:
        raise TypeError(f"jetson.utils -- cannot copy {source.size} bytes to {target.size}")
    context = "jetson.utils -- cudaMemcpy() failed"
    _copy(context, target.ptr, source.ptr, source.size, address(stream))
    pass_timestamp(source, target)
    return target if is_new else None


def cudaFromNumpy(array: "NDArray[Any]", isBGR: bool = False, timestamp: int = 0) -> Any:
    """A copy: a cudaImage if the shape is that of one. All but uint8 becomes float32, unscaled."""
    import numpy as np

    array = np.asarray(array)
    if array.dtype.kind not in "buif" or array.ndim == 0:
        raise TypeError(f"jetson.utils -- expected an array of real numbers, got {array!r:.80}")
    dtype, depth = (np.uint8, "8") if array.dtype == np.uint8 else (np.float32, "32f")
    colors = "bgr" if isBGR else "rgb"
    layouts = {(): "gray", (1,): "gray", (3,): colors, (4,): colors + "a"}
    layout = layouts.get(array.shape[2:]) if array.ndim >= 2 else None
    if layout:
        memory: cudaMemory = cudaImage(array.shape[1], array.shape[0], layout + depth, timestamp)
    else:
        memory = cudaMemory(array.size * np.dtype(dtype).itemsize)
    np.frombuffer(memory._bytes(), dtype).reshape(array.shape)[...] = array
    return memory


def cudaToNumpy(
    array: cudaMemory, width: int = 0, height: int = 1, depth: int = 1
) -> "NDArray[Any]":
    """The same memory, which the array keeps alive. The sizes are for a cudaMemory, as float32."""
    import numpy as np

    memory = require_memory(array)
    if isinstance(memory, cudaImage):
        return np.asarray(memory.__buffer__(0))
    shape = (whole(height), whole(width), whole(depth)) if width else (1, memory.size // 4, 1)
    if min(shape) < 1 or 4 * shape[0] * shape[1] * shape[2] > memory.size:
        raise Exception(f"jetson.utils -- {memory.size} bytes cannot hold {shape} float32")
    count = shape[0] * shape[1] * shape[2]
    return np.frombuffer(memory._bytes(), np.float32, count).reshape(shape)


def loadImage(
    filename: PathLike, format: str = "rgb8", timestamp: int = 0, stream: Optional[int] = 0
) -> cudaImage:
    picture = Picture()
    context = "jetson.utils -- loadImage() failed to load the image"
    _load(context, encode(filename), parse_format(format), picture)
    return cudaImage._adopt(picture, timestamp)


def loadImageRGBA(
    filename: PathLike, format: str = "rgba32f", timestamp: int = 0, stream: Optional[int] = 0
) -> Tuple[cudaImage, int, int]:
    image = loadImage(filename, format, timestamp, stream)
    return image, image.width, image.height


def saveImage(
    filename: PathLike, image: cudaImage, quality: int = 95, stream: Optional[int] = 0
) -> None:
    """Writes a .jpg, .png, .bmp or .tga file, whole or not at all."""
    saveImageRGBA(filename, image, quality=quality, stream=stream)


def saveImageRGBA(
    filename: PathLike,
    image: cudaMemory,
    width: int = 0,
    height: int = 0,
    max_pixel: float = 255,
    quality: int = 95,
    stream: Optional[int] = 0,
) -> None:
    """As saveImage(), for values that run to `max_pixel`."""
    context = "jetson.utils -- saveImage() failed to save the image"
    cudaStreamSynchronize(stream)
    picture = picture_of(image, width, height, "rgba32f")
    if max_pixel != 255:
        image = scaled(picture, max_pixel, getattr(image, "format", "rgba32f"))
        picture = picture_of(image)
    _save(context, picture, encode(filename), min(max(whole(quality), 1), 100))
