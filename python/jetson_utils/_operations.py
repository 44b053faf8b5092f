"""Operations on images. Each follows the work on `stream`, and is complete when it returns."""

from ctypes import POINTER, c_float, c_int, c_void_p
from typing import Optional, Sequence

from ._library import PICTURE, Picture, address, fallible, numbers, whole
from ._memory import cudaImage, pass_timestamp, picture_of, require_alike

convert = fallible("fvc_convert", PICTURE, PICTURE, c_void_p)
_resize = fallible("fvc_resize", PICTURE, PICTURE, c_int, c_void_p)
_crop = fallible("fvc_crop", PICTURE, PICTURE, c_int, c_int, c_void_p)
_normalize = fallible(
    "fvc_normalize", PICTURE, POINTER(c_float), PICTURE, POINTER(c_float), c_void_p
)
overlay = fallible("fvc_overlay", PICTURE, PICTURE, c_int, c_int, c_void_p)

_FILTERS = ("point", "linear")
_Range = c_float * 2


def parse_filter(name: str) -> int:
    if str(name).lower() not in _FILTERS:
        raise Exception(f"jetson.utils -- the filter is 'point' or 'linear', not {name!r}")
    return _FILTERS.index(name.lower())


def scaled(picture: Picture, white: float, format: str) -> cudaImage:
    """A copy of a picture whose values run to `white`."""
    copy = cudaImage(picture.width, picture.height, format)
    context = "jetson.utils -- failed to scale the image"
    _normalize(context, picture, _Range(0, white), picture_of(copy), _Range(0, 255), None)
    return copy


def cudaConvertColor(input: cudaImage, output: cudaImage, stream: Optional[int] = 0) -> None:
    context = "jetson.utils -- cudaConvertColor() failed"
    convert(context, picture_of(input), picture_of(output), address(stream))
    pass_timestamp(input, output)


def cudaResize(
    input: cudaImage, output: cudaImage, filter: str = "point", stream: Optional[int] = 0
) -> None:
    pictures = picture_of(input), picture_of(output)
    require_alike(*pictures, "format")
    _resize("jetson.utils -- cudaResize() failed", *pictures, parse_filter(filter), address(stream))
    pass_timestamp(input, output)


def cudaCrop(
    input: cudaImage, output: cudaImage, roi: Sequence[float], stream: Optional[int] = 0
) -> None:
    """`roi` is (left, top, right, bottom)."""
    pictures = picture_of(input), picture_of(output)
    require_alike(*pictures, "format")
    left, top, right, bottom = map(whole, numbers(roi, "the ROI", 4))
    if not (0 <= left < right <= input.width and 0 <= top < bottom <= input.height):
        raise ValueError(f"jetson.utils -- the ROI {roi} is not in {input.width}x{input.height}")
    # Scripts truncate a fractional ROI and its size apart, which can differ by a pixel.
    if abs(right - left - output.width) > 1 or abs(bottom - top - output.height) > 1:
        raise ValueError(f"jetson.utils -- the ROI {roi} is not {output.width}x{output.height}")
    left, top = min(left, input.width - output.width), min(top, input.height - output.height)
    _crop("jetson.utils -- cudaCrop() failed", *pictures, left, top, address(stream))
    pass_timestamp(input, output)


def cudaNormalize(
    input: cudaImage,
    inputRange: Sequence[float],
    output: cudaImage,
    outputRange: Sequence[float],
    stream: Optional[int] = 0,
) -> None:
    context = "jetson.utils -- cudaNormalize() failed"
    source, target = picture_of(input), picture_of(output)
    require_alike(source, target, "format")
    if not input._is_float:
        raise Exception(f"{context}: it takes floating-point images, not {input.format}")
    old, new = (_Range(*numbers(given, "a range", 2)) for given in (inputRange, outputRange))
    _normalize(context, source, old, target, new, address(stream))
    pass_timestamp(input, output)


def cudaOverlay(
    input: cudaImage, output: cudaImage, x: float = 0, y: float = 0, stream: Optional[int] = 0
) -> None:
    """Lays `input` on `output`, blended if it has alpha."""
    context = "jetson.utils -- cudaOverlay() failed"
    pictures = picture_of(input), picture_of(output)
    require_alike(*pictures, "format")
    if not (0 <= x < output.width and 0 <= y < output.height):
        raise Exception(f"{context}: ({x}, {y}) is outside {output.width}x{output.height}")
    overlay(context, *pictures, int(x), int(y), address(stream))
    pass_timestamp(input, output)
