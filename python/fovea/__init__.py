"""Fovea runs trained vision models on the CPU or an NVIDIA GPU.

    import fovea
    detect = fovea.Task("yolox-nano")
    print(detect("street.jpg"))

A `Task` takes images and gives classes, boxes, poses or maps. An `Engine` takes and gives arrays.
"""

try:
    from . import _native
except ImportError as error:
    from pathlib import Path

    _needs = Path(__file__).with_name("needs.txt")  # which only a wheel has
    if not _needs.exists():
        raise
    raise ImportError(f"{error}\n{_needs.read_text()}") from None

from ._arrays import DeviceArray
from ._engine import Engine, Outputs
from ._errors import (
    ArgumentError,
    DeviceError,
    Error,
    FileError,
    FormatError,
    OutOfMemoryError,
    ShapeError,
    UnsupportedError,
)
from ._image import Image
from ._model import Model, Port
from ._result import Box, Finding, Keypoint, Result
from ._task import Task
from ._video import Video, Writer

__version__ = _native.version

__all__ = [
    "ArgumentError",
    "Box",
    "DeviceArray",
    "DeviceError",
    "Engine",
    "Error",
    "FileError",
    "Finding",
    "FormatError",
    "Image",
    "Keypoint",
    "Model",
    "OutOfMemoryError",
    "Outputs",
    "Port",
    "Result",
    "ShapeError",
    "Task",
    "UnsupportedError",
    "Video",
    "Writer",
]

# Tracebacks and pickles name the classes as users know them.
for _name in __all__:
    globals()[_name].__module__ = __name__
