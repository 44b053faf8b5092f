from __future__ import annotations

import atexit
import os
import threading
import weakref
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import ArgumentError, Error, FileError, FormatError, logger
from ._image import Image, as_image
from ._result import Result
from ._values import Path

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._native import Handle

# Short, so that a Ctrl-C or a close is seen while a camera is away.
_WAIT_SECONDS = 0.1


def _for_native(options: dict[str, Any]) -> dict[str, Any]:
    """None is the default, so that one stream's unknown `rate` can be passed to the next."""
    given = ((key, value) for key, value in options.items() if value is not None)
    return {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in given}


class _Stream:
    def __init__(self, handle: Handle) -> None:
        self._open_handle: Handle | None = handle
        self._lock = threading.Lock()

    @property
    def _handle(self) -> Handle:
        handle = self._open_handle
        if handle is None:
            raise ArgumentError(f"the {type(self).__name__.lower()} is closed")
        return handle

    def close(self) -> None:
        self._open_handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Video(_Stream):
    """An iterator of the frames of a video file, a camera, a network stream or a folder of photos.

    Args:
        uri: Such as "clip.mp4", 0, "rtsp://host/path" or "photos/*.jpg".
        skip_broken: Logs a photo or a stretch of video that cannot be read, and goes on. Otherwise
            it raises, after which iteration may be taken up again.
        options: width, height, rate, codec, coder, flip, save, latency_ms, loop and buffers.
    """

    def __init__(self, uri: Path | int, *, skip_broken: bool = False, **options: Any) -> None:
        name = os.fsencode(str(uri) if isinstance(uri, int) else uri)
        super().__init__(_native.open_source(name, **_for_native(options)))
        self._skips_broken = skip_broken

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Image:
        while True:
            try:
                with self._lock:
                    captured = _native.capture(self._handle, _WAIT_SECONDS)
            except (FileError, FormatError) as error:
                if not self._skips_broken:
                    raise
                logger.warning("%s", error)
                continue
            if isinstance(captured, tuple):
                return Image._adopt(*captured)
            if not captured:
                raise StopIteration

    @property
    def rate(self) -> float | None:
        """Frames a second, if that is known."""
        return _native.source_state(self._handle)[1] or None

    @property
    def length(self) -> int | None:
        """Frames in all, if that is known. For a video file it is an estimate."""
        return _native.source_state(self._handle)[2] or None

    @property
    def dropped(self) -> int:
        """Frames of a live source that were not taken in time."""
        return _native.source_state(self._handle)[3]

    def __repr__(self) -> str:
        handle = self._open_handle
        return f"<fovea.Video {'closed' if handle is None else _native.source_state(handle)[0]}>"


class Writer(_Stream):
    """Takes frames to a video file, photos, JSON lines, a window, a stream or the live page.

    Args:
        uri: Such as "out.mp4", "out/%04d.jpg", "results.jsonl" or "display://0".
        options: rate, codec, coder, save, bitrate, fullscreen, maximized, token, ssl_key, ssl_cert.
    """

    def __init__(self, uri: Path, **options: Any) -> None:
        super().__init__(_native.open_sink(os.fsencode(uri), **_for_native(options)))
        _writers.add(self)

    def write(self, frame: Any) -> bool:
        """Writes an image, or a result drawn on its own. False once the user closes the window."""
        result = frame._live_handle() if isinstance(frame, Result) else None
        image = as_image(frame) if result is None else frame.draw()
        source = os.fsencode(image.source or "")
        with self._lock:
            return _native.write_frame(
                self._handle, image._handle, result, source, image.frame, image.time
            )

    def close(self) -> None:
        """Finishes the file, and raises if that fails."""
        with self._lock:
            handle, self._open_handle = self._open_handle, None
            if handle is not None:
                _native.close_sink(handle)


_writers: weakref.WeakSet[Writer] = weakref.WeakSet()


@atexit.register
def _finish_files() -> None:
    """Python does not free every object at its exit, and an unfinished MP4 cannot be played."""
    for writer in list(_writers):
        try:
            writer.close()
        except Error as error:
            logger.error("%s", error)


os.register_at_fork(after_in_child=_writers.clear)
