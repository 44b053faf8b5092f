"""videoSource and videoOutput, and the camera of the 2019 interface."""

import atexit
import ctypes
import functools
import time
import weakref
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_void_p
from typing import Any, Dict, Mapping, Optional, Sequence, Tuple

from ._events import cudaStreamSynchronize
from ._library import (
    END,
    OUT,
    OUTPUT_FLAGS,
    PICTURE,
    SOURCE_FLAGS,
    TIMEOUT,
    Error,
    Handle,
    PathLike,
    Picture,
    command_line,
    declare,
    decode,
    encode,
    fallible,
    usage,
)
from ._log import Log
from ._memory import cudaImage, parse_format, picture_of


class _Info(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("uri", "codec", "coder", "flip", "save")),
        ("width", c_int),
        ("height", c_int),
        ("rate", c_double),
        *((name, c_int) for name in ("bitrate", "loop", "latency", "buffers")),
        ("frames", ctypes.c_int64),
        ("is_streaming", c_bool),
        ("time", c_double),
    )


_open_source = fallible("fvc_source_open", c_char_p, c_void_p, OUT)
_capture = declare("fvc_source_capture", c_int, c_void_p, c_int, c_int, PICTURE, POINTER(Error))
_source_info = declare("fvc_source_get_info", POINTER(_Info), c_void_p)
_destroy_source = declare("fvc_source_destroy", None, c_void_p)
_open_output = fallible("fvc_output_open", c_char_p, c_void_p, OUT)
_render = fallible("fvc_output_render", c_void_p, PICTURE)
_set_status = declare("fvc_output_set_status", None, c_void_p, c_char_p)
_output_info = declare("fvc_output_get_info", POINTER(_Info), c_void_p)
_close_output = fallible("fvc_output_close", c_void_p)

# The longest wait in C, during which Python cannot act on Ctrl-C.
_WAIT_MS = 200

# The keys of `options`: the flag that each stands for, and the field that reports it.
_OPTIONS = {
    "width": ("{side}-width", "width"),
    "height": ("{side}-height", "height"),
    "framerate": ("{side}-rate", "rate"),
    "bitrate": ("bitrate", "bitrate"),
    "codec": ("{side}-codec", "codec"),
    "codecType": ("{side}-{coder}", "coder"),
    "flipMethod": ("{side}-flip", "flip"),
    "loop": ("input-loop", "loop"),
    "latency": ("{side}-latency", "latency"),
    "numBuffers": ("num-buffers", "buffers"),
    "save": ("{side}-save", "save"),
    "stunServer": ("stun-server", ""),
    "sslCert": ("ssl-cert", ""),
    "sslKey": ("ssl-key", ""),
}
# Other flags that override an option.
_FALLBACKS = {
    **{f"{side}-{name}": name for side in ("input", "output") for name in ("width", "height")},
    "input-rate": "framerate",
    "output-rate": "framerate",
    "output-codec": "codec",
    "input-flip": "flip-method",
    "input-latency": "input-rtsp-latency",
    "input-loop": "loop",
}


class _Stream:
    _side: str
    _coder: str

    def __init__(
        self,
        uri: Optional[PathLike] = None,
        argv: Optional[Sequence[str]] = None,
        positionArg: int = -1,
        options: Optional[Mapping[str, Any]] = None,
    ) -> None:
        argv, options = argv or [], dict(options or {})
        given = command_line(argv, {})
        flags = {
            flag.format(side=self._side, coder=self._coder): options.get(key)
            for key, (flag, _) in _OPTIONS.items()
        }
        flags = {name: v for name, v in flags.items() if not given.has(_FALLBACKS.get(name, name))}
        for key in options.keys() - _OPTIONS.keys() - {"resource", "zeroCopy"}:
            Log.Warning(f"jetson.utils -- {type(self).__name__} has no option {key!r}")
        position = given.position(positionArg) if positionArg >= 0 else ""
        self._uri = encode(uri or position or options.get("resource") or "")
        self._args = command_line(argv, flags)
        self._is_closed = True
        self.Open()

    def _open(self) -> Handle:
        raise NotImplementedError

    def _read_info(self, stream: c_void_p) -> Any:
        raise NotImplementedError

    def _note(self, stream: c_void_p) -> None:
        """Copies the state, which other threads may then read at any time, and after Close()."""
        info = self._read_info(stream).contents
        values = {field[0]: getattr(info, field[0]) for field in info._fields_}
        self._state: Dict[str, Any] = {
            name: decode(value) if isinstance(value, bytes) else value
            for name, value in values.items()
        }

    def Open(self) -> None:
        """Starts anew after Close()."""
        if self._is_closed:
            self._handle, self._is_closed = self._open(), False
            with self._handle as stream:
                self._note(stream)

    def Close(self) -> None:
        self._is_closed = True
        self._handle.close()

    def IsStreaming(self) -> bool:
        return not self._is_closed and bool(self._state["is_streaming"])

    def GetWidth(self) -> int:
        return int(self._state["width"])

    def GetHeight(self) -> int:
        return int(self._state["height"])

    def GetOptions(self) -> Dict[str, Any]:
        known = {key: self._state[field] for key, (_, field) in _OPTIONS.items() if field}
        return {"resource": self._state["uri"], "ioType": self._side, "zeroCopy": True, **known}


class videoSource(_Stream):
    """Photos, a video, a camera or a network stream. Flags in `argv` override `options`."""

    _side, _coder = "input", "decoder"
    _is_awaited = False  # Open() was called, and no frame has been asked for since

    def _open(self) -> Handle:
        pointer = c_void_p()
        context = "jetson.utils -- failed to create videoSource device"
        _open_source(context, self._uri, self._args, pointer)
        return Handle(pointer, _destroy_source, "videoSource")

    def _read_info(self, stream: c_void_p) -> Any:
        return _source_info(stream)

    def Open(self) -> None:
        was_constructed = hasattr(self, "_handle")
        super().Open()
        self._is_awaited = was_constructed and not self.GetFrameCount()

    def IsStreaming(self) -> bool:
        """False before the first Open() or Capture(), and from the capture of the last frame."""
        return super().IsStreaming() or (self._is_awaited and not self._is_closed)

    def Capture(
        self, format: str = "rgb8", timeout: float = 1000, stream: Optional[int] = 0
    ) -> Optional[cudaImage]:
        """
        The next frame, or None if `timeout` ms pass first. It raises past the last frame, and
        starts anew after Close().
        """
        super().Open()
        return self._capture(format, timeout, may_end=False)

    def _capture(self, format: str, timeout: float, may_end: bool) -> Optional[cudaImage]:
        number = parse_format("nv12" if format == "raw" else format)
        deadline = time.monotonic() + (timeout / 1000 if timeout >= 0 else float("inf"))
        picture, error = Picture(), Error()
        while True:
            wait = int(min(max(1000 * (deadline - time.monotonic()), 0), _WAIT_MS))
            with self._handle as source:
                status = _capture(source, number, wait, picture, error)
                self._note(source)
            self._is_awaited &= status == TIMEOUT
            if not status:
                return cudaImage._adopt(picture, round(1e9 * self._state["time"]))
            if status == END and may_end:
                return None
            if status != TIMEOUT:
                raise error.exception("jetson.utils -- videoSource failed to capture image")
            if wait < _WAIT_MS:
                return None

    def GetFrameRate(self) -> int:
        return round(float(self._state["rate"]))

    def GetFrameCount(self) -> int:
        return int(self._state["frames"])

    @staticmethod
    def Usage() -> str:
        return usage(SOURCE_FLAGS)


# Scripts seldom call Close(), and a video file needs its ending.
_open_outputs: "weakref.WeakSet[Handle]" = weakref.WeakSet()


@atexit.register
def _close_outputs() -> None:
    for handle in list(_open_outputs):
        handle.close()


class videoOutput(_Stream):
    """Photos, a video, a window or a network stream. Flags in `argv` override `options`."""

    _side, _coder = "output", "encoder"

    def _open(self) -> Handle:
        pointer = c_void_p()
        context = "jetson.utils -- failed to create videoOutput device"
        _open_output(context, self._uri, self._args, pointer)
        close = functools.partial(_close_output, "jetson.utils -- videoOutput failed to finish")
        handle = Handle(pointer, close, "videoOutput")
        _open_outputs.add(handle)
        return handle

    def _read_info(self, stream: c_void_p) -> Any:
        return _output_info(stream)

    def Render(self, image: cudaImage, stream: Optional[int] = 0) -> None:
        cudaStreamSynchronize(stream)
        with self._handle as output:
            _render("jetson.utils -- videoOutput failed to render", output, picture_of(image))
            self._note(output)

    def SetStatus(self, text: str) -> None:
        with self._handle as output:
            _set_status(output, encode(text))

    def GetFrameRate(self) -> float:
        return float(self._state["rate"])

    @staticmethod
    def Usage() -> str:
        return usage(OUTPUT_FLAGS)


class gstCamera:
    """`camera` is the number of a CSI camera, /dev/videoN, or any URI of videoSource."""

    def __init__(self, width: int = 1280, height: int = 720, camera: Optional[str] = None) -> None:
        size = {"width": width if width > 0 else 1280, "height": height if height > 0 else 720}
        source = self._source = videoSource(camera, options=size)
        self.Open, self.Close = source.Open, source.Close
        self.GetWidth, self.GetHeight = source.GetWidth, source.GetHeight

    def Capture(
        self, format: str = "raw", timeout: float = -1, zeroCopy: bool = True
    ) -> Tuple[cudaImage, int, int]:
        image = self._source.Capture(format, timeout)
        if image is None:
            raise Exception(f"jetson.utils -- gstCamera had no frame within {timeout} ms")
        return image, image.width, image.height

    def CaptureRGBA(
        self, format: str = "rgba32f", timeout: float = -1, zeroCopy: bool = True
    ) -> Tuple[cudaImage, int, int]:
        return self.Capture(format, timeout)
