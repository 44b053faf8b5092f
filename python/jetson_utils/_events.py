"""CUDA's streams and events, as integers that other CUDA code can share."""

from ctypes import POINTER, c_bool, c_float, c_int, c_void_p
from typing import Callable, ClassVar, Dict, Optional

from ._library import OUT, address, fallible, whole

_FAILED = "jetson.utils -- a CUDA call failed"

_synchronize = fallible("fvc_synchronize")
_create_stream = fallible("fvc_stream_create", c_bool, c_int, OUT)
_destroy_stream = fallible("fvc_stream_destroy", c_void_p)
_synchronize_stream = fallible("fvc_stream_synchronize", c_void_p)
_wait_event = fallible("fvc_stream_wait_event", c_void_p, c_void_p)
_create_event = fallible("fvc_event_create", OUT)
_destroy_event = fallible("fvc_event_destroy", c_void_p)
_record = fallible("fvc_event_record", c_void_p, c_void_p)
_query = fallible("fvc_event_query", c_void_p, POINTER(c_bool))
_synchronize_event = fallible("fvc_event_synchronize", c_void_p)
_elapsed = fallible("fvc_event_elapsed", c_void_p, c_void_p, POINTER(c_float))


class _PassingEvent(int):
    """Goes with its last reference, as scripts record a new one on each frame and drop it."""

    owners: ClassVar[Dict[int, int]] = {}  # each live handle, and the id() of its object

    def __del__(self, destroy: Callable[..., None] = _destroy_event) -> None:
        if self.owners.get(self) == id(self):
            del self.owners[self]
            destroy("jetson.utils -- failed to destroy an event", self)


def cudaDeviceSynchronize() -> None:
    _synchronize(_FAILED)


def cudaStreamCreate(nonblocking: bool = False, priority: int = 0) -> int:
    stream = c_void_p()
    _create_stream(_FAILED, bool(nonblocking), whole(priority), stream)
    return stream.value or 0


def cudaStreamDestroy(stream: int) -> None:
    _destroy_stream(_FAILED, address(stream))


def cudaStreamSynchronize(stream: Optional[int] = 0) -> None:
    _synchronize_stream(_FAILED, address(stream))


def cudaStreamWaitEvent(stream: Optional[int], event: int) -> None:
    _wait_event(_FAILED, address(stream), address(event))


def cudaEventCreate() -> int:
    event = c_void_p()
    _create_event(_FAILED, event)
    return event.value or 0


def cudaEventDestroy(event: int) -> None:
    _PassingEvent.owners.pop(event, None)
    _destroy_event(_FAILED, address(event))


def cudaEventRecord(event: Optional[int] = 0, stream: Optional[int] = 0) -> int:
    """Returns the event. If none is given it is a new one, which lasts while it is referred to."""
    if not event:
        event = _PassingEvent(cudaEventCreate())
        event.owners[int(event)] = id(event)
    _record(_FAILED, address(event), address(stream))
    return event


def cudaEventQuery(event: int) -> bool:
    is_done = c_bool()
    _query(_FAILED, address(event), is_done)
    return is_done.value


def cudaEventSynchronize(event: int) -> None:
    _synchronize_event(_FAILED, address(event))


def cudaEventElapsedTime(start: int, end: int) -> float:
    """In milliseconds. It waits for both events."""
    milliseconds = c_float()
    _elapsed(_FAILED, address(start), address(end), milliseconds)
    return milliseconds.value
