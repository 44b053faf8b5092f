"""imageNet and actionNet."""

import ctypes
from ctypes import POINTER, c_float, c_int, c_size_t, c_void_p
from typing import Any, List, Optional, Tuple

from jetson_utils import cudaMemory
from jetson_utils._library import PICTURE, Picture, fallible, whole
from jetson_utils._memory import picture_of

from ._network import Argv, OptionalPath, WithClasses, WithThreshold


class _Prediction(ctypes.Structure):
    _fields_ = (("class_id", c_int), ("confidence", c_float))


_classify = fallible(
    "fvc_classify", c_void_p, PICTURE, c_int, POINTER(POINTER(_Prediction)), POINTER(c_size_t)
)


class _Classifier(WithClasses, WithThreshold):
    def __init__(
        self,
        network: OptionalPath = None,
        argv: Argv = None,
        model: OptionalPath = None,
        labels: OptionalPath = None,
        input_blob: Optional[str] = None,
        output_blob: Optional[str] = None,
        precision: Optional[str] = None,
        device: Optional[str] = None,
        allowGPUFallback: Optional[bool] = None,
    ) -> None:
        files = {"network": network, "model": model, "labels": labels}
        blobs = {"input_blob": input_blob, "output_blob": output_blob}
        self._load(argv, precision, device, allowGPUFallback, **files, **blobs)

    def _top(self, picture: Picture, top: int) -> List[Tuple[int, float]]:
        found, count = POINTER(_Prediction)(), c_size_t()
        with self._handle as net:
            _classify(self._failed("classify the image"), net, picture, top, found, count)
            return [(each.class_id, each.confidence) for each in found[: count.value]]

    def _best(self, picture: Picture) -> Tuple[int, float]:
        return next(iter(self._top(picture, 1)), (-1, 0.0))

    def GetClassDesc(self, index: int) -> str:
        """Class -1, which stands for no class, is "none"."""
        return "none" if index < 0 else super().GetClassDesc(index)


class imageNet(_Classifier):
    """Classifies images; by default with "googlenet"."""

    _kind = 0

    def Classify(
        self,
        image: cudaMemory,
        width: int = 0,
        height: int = 0,
        format: str = "rgba32f",
        topK: int = -1,
    ) -> Any:
        """(class, confidence), or (-1, 0.0). With `topK`, a list of such pairs; 0 means all."""
        picture = picture_of(image, width, height, format)
        return self._best(picture) if topK < 0 else self._top(picture, whole(topK))

    def GetSmoothing(self) -> float:
        return self._get("smoothing")

    def SetSmoothing(self, factor: float) -> None:
        """The weight of the newest frame or, above 1, a number of frames."""
        self._set("smoothing", factor)


class actionNet(_Classifier):
    """Classifies the latest frames of a video; by default with "resnet-18"."""

    _kind = 6

    def Classify(
        self, image: cudaMemory, width: int = 0, height: int = 0, format: str = "rgba32f"
    ) -> Tuple[int, float]:
        return self._best(picture_of(image, width, height, format))

    def GetSkipFrames(self) -> int:
        return int(self._get("skip-frames"))

    def SetSkipFrames(self, frames: int) -> None:
        self._set("skip-frames", frames)
