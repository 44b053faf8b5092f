"""Shapes and text. Colours are RGB or RGBA, from 0 to 255."""

from ctypes import POINTER, c_char_p, c_float, c_int, c_void_p
from typing import Optional, Sequence, Tuple

from ._library import (
    OUT,
    PICTURE,
    Color,
    Handle,
    PathLike,
    Picture,
    address,
    declare,
    encode,
    fallible,
    numbers,
    whole,
)
from ._memory import cudaImage, cudaMemory, picture_of, require_alike
from ._operations import cudaConvertColor

_rect = fallible("fvc_draw_rect", PICTURE, c_int, c_int, c_int, c_int, Color, c_void_p)
_line = fallible("fvc_draw_line", PICTURE, c_int, c_int, c_int, c_int, c_float, Color, c_void_p)
_disc = fallible("fvc_draw_disc", PICTURE, c_int, c_int, c_float, Color, c_void_p)
_open_font = fallible("fvc_font_open", c_char_p, c_float, OUT)
_close_font = declare("fvc_font_close", None, c_void_p)
_font_size_for = declare("fvc_font_size_for", c_float, c_int)
_measure = fallible("fvc_measure_text", c_void_p, c_char_p, POINTER(c_int))
_text = fallible(
    "fvc_draw_text", PICTURE, c_void_p, c_char_p, c_int, c_int, Color, Color, c_int, c_void_p
)


def _color(given: Sequence[float]) -> Color:
    return Color(*[*numbers(given, "a colour", 3, 4), 255][:4])


def _point(given: Sequence[float]) -> Tuple[int, ...]:
    return tuple(map(whole, numbers(given, "a point", 2)))


def _canvas(input: cudaImage, output: Optional[cudaImage], stream: Optional[int]) -> Picture:
    """What to draw on: `input`, or `output` made a copy of it."""
    if output is None or output is input:
        return picture_of(input)
    require_alike(picture_of(input), picture_of(output), "width", "height", "format")
    cudaConvertColor(input, output, stream)
    return picture_of(output)


def cudaDrawCircle(
    input: cudaImage,
    center: Sequence[float],
    radius: float,
    color: Sequence[float],
    output: Optional[cudaImage] = None,
    stream: Optional[int] = 0,
) -> None:
    shape = (*_point(center), float(radius), _color(color))
    context = "jetson.utils -- cudaDrawCircle() failed"
    _disc(context, _canvas(input, output, stream), *shape, address(stream))


def cudaDrawLine(
    input: cudaImage,
    a: Sequence[float],
    b: Sequence[float],
    color: Sequence[float],
    line_width: float = 1,
    output: Optional[cudaImage] = None,
    stream: Optional[int] = 0,
) -> None:
    """The line reaches `line_width` to either side."""
    shape = (*_point(a), *_point(b), float(line_width), _color(color))
    context = "jetson.utils -- cudaDrawLine() failed"
    _line(context, _canvas(input, output, stream), *shape, address(stream))


def cudaDrawRect(
    input: cudaImage,
    rect: Sequence[float],
    color: Optional[Sequence[float]] = None,
    line_color: Optional[Sequence[float]] = None,
    line_width: float = 1,
    output: Optional[cudaImage] = None,
    stream: Optional[int] = 0,
) -> None:
    """`rect` is (left, top, right, bottom)."""
    x1, y1, x2, y2 = map(whole, numbers(rect, "a rectangle", 4))
    canvas = _canvas(input, output, stream)
    if color is not None:
        area = min(x1, x2), min(y1, y2), whole(abs(x2 - x1)), whole(abs(y2 - y1))
        _rect(
            "jetson.utils -- cudaDrawRect() failed", canvas, *area, _color(color), address(stream)
        )
    if line_color is not None and line_width > 0:
        corners = [(x1, y1), (x2, y1), (x2, y2), (x1, y2)]
        for a, b in zip(corners, corners[1:] + corners[:1]):
            cudaDrawLine(output or input, a, b, line_color, line_width, stream=stream)


def adaptFontSize(dimension: int) -> float:
    """The size of text that suits an image of this width."""
    return float(_font_size_for(whole(dimension)))


class cudaFont:
    """`font` is a TrueType or OpenType file; by default the built-in DejaVu Sans."""

    Black = (0.0, 0.0, 0.0, 255.0)
    White = (255.0, 255.0, 255.0, 255.0)
    Gray = (128.0, 128.0, 128.0, 255.0)
    Brown = (165.0, 42.0, 42.0, 255.0)
    Tan = (210.0, 180.0, 140.0, 255.0)
    Red = (255.0, 0.0, 0.0, 255.0)
    Green = (0.0, 128.0, 0.0, 255.0)
    Blue = (0.0, 0.0, 255.0, 255.0)
    Cyan = (0.0, 255.0, 255.0, 255.0)
    Lime = (0.0, 255.0, 0.0, 255.0)
    Yellow = (255.0, 255.0, 0.0, 255.0)
    Orange = (255.0, 165.0, 0.0, 255.0)
    Purple = (128.0, 0.0, 128.0, 255.0)
    Magenta = (255.0, 0.0, 255.0, 255.0)
    Gray10, Gray20, Gray30, Gray40, Gray50, Gray60, Gray70, Gray80, Gray90 = (
        (0.0, 0.0, 0.0, 25.0 * tenths) for tenths in range(1, 10)
    )

    def __init__(self, font: Optional[PathLike] = None, size: float = 32) -> None:
        pointer = c_void_p()
        context = "jetson.utils -- failed to create cudaFont"
        _open_font(context, encode(font) if font else None, float(size), pointer)
        self._handle, self._size = Handle(pointer, _close_font, "cudaFont"), int(size)

    def GetSize(self) -> int:
        return self._size

    def TextExtents(self, text: str, x: int = 0, y: int = 0) -> Tuple[int, int, int, int]:
        """(left, top, right, bottom)"""
        size = (c_int * 2)()
        with self._handle as font:
            _measure(
                "jetson.utils -- cudaFont failed to measure the text", font, encode(text), size
            )
        return whole(x), whole(y), whole(x) + size[0], whole(y) + size[1]

    def OverlayText(
        self,
        image: cudaMemory,
        width: int = 0,
        height: int = 0,
        text: Optional[str] = None,
        x: float = 0,
        y: float = 0,
        color: Sequence[float] = Black,
        background: Optional[Sequence[float]] = None,
        format: str = "rgba32f",
        padding: int = 5,
        stream: Optional[int] = 0,
    ) -> None:
        context = "jetson.utils -- cudaFont.OverlayText() failed"
        if text is None:
            raise Exception(f"{context}: it needs text=")
        picture = picture_of(image, width, height, format)
        colors = _color(color), Color() if background is None else _color(background)
        layout = (whole(x), whole(y), *colors, whole(padding))
        with self._handle as font:
            _text(context, picture, font, encode(text), *layout, address(stream))
