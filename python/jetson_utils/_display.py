"""The window of the 2019 interface."""

import time

from ._drawing import cudaDrawRect
from ._library import whole
from ._memory import cudaImage, cudaMemory, picture_of
from ._operations import cudaOverlay, overlay, scaled
from ._video import videoOutput

_USUAL_SIZE = (1280, 720)
_REFRESH_SECONDS = 1 / 60


class glDisplay:
    """
    Composes a frame between BeginRender() and EndRender(), and shows it in a window. Without a
    `width` and a `height`, the frame grows to hold what is rendered.
    """

    def __init__(
        self,
        title: str = "NVIDIA Jetson",
        width: float = -1,
        height: float = -1,
        r: float = 0.05,
        g: float = 0.05,
        b: float = 0.05,
        a: float = 1,
    ) -> None:
        if isinstance(width, float) and width <= 1:  # in 2019 the colour came right after the title
            width, height, r, g, b, a = -1, -1, width, height, r, g
        self._title, self._is_maximized, self._is_fullscreen = title, False, False
        self._grows = width <= 0 or height <= 0
        self._frame = None if self._grows else cudaImage(width, height)
        self._shown_at, self._frame_seconds = time.monotonic(), 0.0
        self.SetBackgroundColor(r, g, b, a)
        self._open()

    def _open(self) -> None:
        states = {"--maximized": self._is_maximized, "--fullscreen": self._is_fullscreen}
        self._window = videoOutput("display://0", [flag for flag, on in states.items() if on])
        self._window.SetStatus(self._title)

    def _change_state(self, maximized: bool, fullscreen: bool) -> None:
        """A window gets its state when it opens."""
        if (maximized, fullscreen) != (self._is_maximized, self._is_fullscreen) and self.IsOpen():
            self._is_maximized, self._is_fullscreen = maximized, fullscreen
            self._window.Close()
            self._open()

    def _blank(self, width: int, height: int) -> cudaImage:
        frame = cudaImage(width, height)
        cudaDrawRect(frame, (0, 0, width, height), self._background)
        return frame

    def BeginRender(self, userEvents: bool = True) -> None:
        if self._frame is not None:
            cudaDrawRect(self._frame, (0, 0, self.GetWidth(), self.GetHeight()), self._background)

    def Render(
        self,
        image: cudaMemory,
        width: int = 0,
        height: int = 0,
        x: float = 0,
        y: float = 0,
        normalize: bool = True,
        format: str = "rgba32f",
    ) -> None:
        """Without `normalize`, floating-point values run from 0 to 1."""
        is_float = getattr(image, "format", format).endswith("32f")
        white = 1 if is_float and not normalize else 255
        opaque = scaled(picture_of(image, width, height, format), white, "rgb8")
        context = "jetson.utils -- glDisplay failed to render"
        frame = self._frame_for(whole(x) + opaque.width, whole(y) + opaque.height)
        overlay(context, picture_of(opaque), picture_of(frame), whole(x), whole(y), None)

    def _frame_for(self, right: int, bottom: int) -> cudaImage:
        old = self._frame
        if old is None:
            self._frame = self._blank(max(right, 1), max(bottom, 1))
        elif self._grows and (right > old.width or bottom > old.height):
            self._frame = self._blank(max(right, old.width), max(bottom, old.height))
            cudaOverlay(old, self._frame)
        assert self._frame is not None
        return self._frame

    def EndRender(self) -> None:
        self.ProcessEvents()
        # Scripts count on the screen's refresh to pace their loops.
        time.sleep(max(self._shown_at + _REFRESH_SECONDS - time.monotonic(), 0))
        last, self._shown_at = self._shown_at, time.monotonic()
        seconds = self._shown_at - last
        self._frame_seconds = 0.8 * (self._frame_seconds or seconds) + 0.2 * seconds

    def RenderOnce(
        self,
        image: cudaMemory,
        width: int = 0,
        height: int = 0,
        x: float = 5,
        y: float = 30,
        normalize: bool = True,
        format: str = "rgba32f",
    ) -> None:
        self.BeginRender()
        self.Render(image, width, height, x, y, normalize, format)
        self.EndRender()

    def ProcessEvents(self) -> None:
        """The window reads its events as it gets a frame."""
        self._window.Render(self._frame or self._blank(*_USUAL_SIZE))

    def SetBackgroundColor(self, r: float = 0, g: float = 0, b: float = 0, a: float = 1) -> None:
        self._background = (255 * r, 255 * g, 255 * b)

    def SetTitle(self, title: str) -> None:
        self._title = title
        self._window.SetStatus(title)

    def SetMaximized(self, maximized: bool) -> None:
        self._change_state(bool(maximized), self._is_fullscreen)

    def SetFullscreen(self, fullscreen: bool) -> None:
        self._change_state(self._is_maximized, bool(fullscreen))

    def IsMaximized(self) -> bool:
        return self._is_maximized

    def IsFullscreen(self) -> bool:
        return self._is_fullscreen

    def IsOpen(self) -> bool:
        return self._window.IsStreaming()

    def IsClosed(self) -> bool:
        return not self.IsOpen()

    def GetFPS(self) -> float:
        return 1 / self._frame_seconds if self._frame_seconds else 0.0

    def GetWidth(self) -> int:
        return self._frame.width if self._frame else _USUAL_SIZE[0]

    def GetHeight(self) -> int:
        return self._frame.height if self._frame else _USUAL_SIZE[1]
