"""The networks that give a value for each place: segNet, depthNet and backgroundNet."""

from ctypes import c_bool, c_char_p, c_int, c_void_p
from typing import Optional, Tuple

from jetson_utils import cudaImage, cudaMemory
from jetson_utils._library import PICTURE, Picture, declare, encode, fallible
from jetson_utils._memory import pass_timestamp, picture_of, require_alike
from jetson_utils._operations import convert, parse_filter

from ._network import Argv, OptionalPath, WithClasses, tensorNet

_segment = fallible("fvc_segment", c_void_p, PICTURE, c_char_p)
_draw_mask = fallible("fvc_draw_mask", c_void_p, PICTURE, c_int)
_draw_overlay = fallible("fvc_draw_overlay", c_void_p, PICTURE, PICTURE, c_int)
_save_legend = fallible("fvc_save_legend", c_void_p, c_char_p)
_find_field = fallible("fvc_find_field", c_void_p, PICTURE)
_get_field = declare("fvc_net_field", PICTURE, c_void_p)
_draw_depth = fallible("fvc_draw_depth", c_void_p, PICTURE, c_char_p, c_int)
_draw_foreground = fallible("fvc_draw_foreground", c_void_p, PICTURE, PICTURE, c_int, c_bool)


class segNet(WithClasses):
    """Gives each cell of a grid a class; by default with "fcn-resnet18-pascal-voc"."""

    _kind = 2

    def __init__(
        self,
        network: OptionalPath = None,
        argv: Argv = None,
        model: OptionalPath = None,
        labels: OptionalPath = None,
        colors: OptionalPath = None,
        input_blob: Optional[str] = None,
        output_blob: Optional[str] = None,
        precision: Optional[str] = None,
        device: Optional[str] = None,
        allowGPUFallback: Optional[bool] = None,
    ) -> None:
        files = {"network": network, "model": model, "labels": labels, "colors": colors}
        blobs = {"input_blob": input_blob, "output_blob": output_blob}
        self._load(argv, precision, device, allowGPUFallback, **files, **blobs)
        self._input: Optional[Tuple[cudaMemory, Picture]] = None

    def Process(
        self,
        image: cudaMemory,
        width: int = 0,
        height: int = 0,
        ignore_class: Optional[str] = "void",
        format: str = "rgba32f",
    ) -> None:
        picture = picture_of(image, width, height, format)
        ignored = encode(ignore_class) if ignore_class else None
        with self._handle as net:
            _segment(self._failed("process the image"), net, picture, ignored)
            self._input = image, picture

    def _last_input(self) -> Tuple[cudaMemory, Picture]:
        if self._input is None:
            raise Exception(f"{self._failed('draw')}: call Process() first")
        return self._input

    def Overlay(
        self,
        image: cudaMemory,
        width: int = 0,
        height: int = 0,
        filter_mode: str = "linear",
        format: str = "rgba32f",
    ) -> None:
        """Fills `image`, at its own size, with the classes' colours over the last input."""
        output = picture_of(image, width, height, format)
        with self._handle as net:
            input, picture = self._last_input()
            _draw_overlay(self._failed("draw"), net, picture, output, parse_filter(filter_mode))
        pass_timestamp(input, image)

    def Mask(
        self,
        image: cudaMemory,
        width: int = 0,
        height: int = 0,
        filter_mode: str = "linear",
        format: str = "rgba32f",
    ) -> None:
        """Fills `image`, at its own size, with the classes' colours; in gray8, their ids."""
        output = picture_of(image, width, height, format)
        with self._handle as net:
            input, _ = self._last_input()
            _draw_mask(self._failed("draw"), net, output, parse_filter(filter_mode))
        pass_timestamp(input, image)

    def _save_legend(self, path: str) -> None:
        with self._handle as net:
            _save_legend(self._failed("save the legend"), net, encode(path))

    def GetGridWidth(self) -> int:
        return int(self._info.grid_width)

    def GetGridHeight(self) -> int:
        return int(self._info.grid_height)

    def GetGridSize(self) -> Tuple[int, int]:
        return self.GetGridWidth(), self.GetGridHeight()

    def GetClassColor(self, index: int) -> Tuple[float, float, float, float]:
        color = self._class(index).color
        return color.r, color.g, color.b, color.a

    def GetOverlayAlpha(self) -> float:
        return self._get("alpha")

    def SetOverlayAlpha(self, alpha: float, explicit_exempt: bool = True) -> None:
        """With `explicit_exempt`, a class keeps an alpha that the colour file gave it."""
        self._set("alpha", alpha)
        if not explicit_exempt:
            for index in range(self.GetNumClasses()):
                self._class(index).color.a = alpha


class depthNet(tensorNet):
    """Estimates relative depth; by default with "fcn-mobilenet"."""

    _kind = 4

    def __init__(
        self,
        network: OptionalPath = None,
        argv: Argv = None,
        precision: Optional[str] = None,
        device: Optional[str] = None,
        allowGPUFallback: Optional[bool] = None,
    ) -> None:
        self._load(argv, precision, device, allowGPUFallback, network=network)
        self._field: Optional[cudaImage] = None

    def Process(
        self,
        input: cudaImage,
        output: Optional[cudaImage] = None,
        colormap: str = "viridis",
        filter: str = "linear",
    ) -> None:
        with self._handle as net:
            _find_field(self._failed("process the image"), net, picture_of(input))
            if self._field is not None:
                self.GetDepthField()
            if output is not None:
                self.Visualize(output, colormap, filter)
        pass_timestamp(input, output)

    def Visualize(
        self, output: cudaImage, colormap: str = "viridis", filter: str = "linear"
    ) -> None:
        style = encode(colormap), parse_filter(filter)
        with self._handle as net:
            _draw_depth(self._failed("draw"), net, picture_of(output), *style)

    def GetDepthField(self) -> cudaImage:
        """One gray32f image that each Process() refreshes. It may outlive the network."""
        with self._handle as net:
            field = _get_field(net).contents
            if not field.data:
                raise Exception(f"{self._failed('size its field')}: call Process() first")
            if self._field is None or self._field.shape != (field.height, field.width, 1):
                self._field = cudaImage(field.width, field.height, "gray32f")
            convert(self._failed("copy its field"), field, picture_of(self._field), None)
            return self._field

    def GetDepthFieldWidth(self) -> int:
        return int(self._info.grid_width)

    def GetDepthFieldHeight(self) -> int:
        return int(self._info.grid_height)


class backgroundNet(tensorNet):
    """Removes the background; by default with "u2net"."""

    _kind = 5

    def __init__(
        self,
        network: OptionalPath = None,
        argv: Argv = None,
        model: OptionalPath = None,
        input_blob: Optional[str] = None,
        output_blob: Optional[str] = None,
        precision: Optional[str] = None,
        device: Optional[str] = None,
        allowGPUFallback: Optional[bool] = None,
    ) -> None:
        blobs = {"input_blob": input_blob, "output_blob": output_blob}
        self._load(argv, precision, device, allowGPUFallback, network=network, model=model, **blobs)

    def Process(
        self,
        input: cudaImage,
        output: Optional[cudaImage] = None,
        filter: str = "linear",
        mask_alpha: bool = True,
    ) -> None:
        """Multiplies each pixel, and with `mask_alpha` its alpha, by its weight as foreground."""
        pictures = picture_of(input), picture_of(input if output is None else output)
        require_alike(*pictures, "width", "height", "format")
        style = parse_filter(filter), bool(mask_alpha)
        with self._handle as net:
            _find_field(self._failed("process the image"), net, pictures[0])
            _draw_foreground(self._failed("draw"), net, *pictures, *style)
        pass_timestamp(input, output)
