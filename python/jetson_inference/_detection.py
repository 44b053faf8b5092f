"""detectNet."""

import ctypes
import itertools
from ctypes import POINTER, c_float, c_int, c_size_t, c_uint, c_void_p
from typing import Dict, List, Optional, Sequence, Tuple, Union, overload

from jetson_utils import Log, cudaMemory
from jetson_utils._library import PICTURE, Picture, describe, fallible
from jetson_utils._memory import pass_timestamp, picture_of

from ._network import Argv, OptionalPath, WithClasses, WithThreshold, parse_overlay


class Detection(ctypes.Structure):
    """A box in pixels. It is an fvc_detection under the original's names, and owns its memory."""

    ClassID: int
    Confidence: float
    TrackID: int
    TrackStatus: int
    TrackFrames: int
    TrackLost: int
    Left: float
    Top: float
    Right: float
    Bottom: float

    _fields_ = (
        ("ClassID", c_int),
        ("Confidence", c_float),
        *((name, c_int) for name in ("TrackID", "TrackStatus", "TrackFrames", "TrackLost")),
        *((name, c_float) for name in ("Left", "Top", "Right", "Bottom")),
    )

    def __init__(
        self,
        classID: int = 0,
        confidence: float = 0,
        left: float = 0,
        top: float = 0,
        right: float = 0,
        bottom: float = 0,
    ) -> None:
        super().__init__(classID, confidence, -1, -1, 0, 0, left, top, right, bottom)

    def __hash__(self) -> int:
        return object.__hash__(self)

    @property
    def Instance(self) -> int:
        return self.TrackID

    @Instance.setter
    def Instance(self, track: int) -> None:
        self.TrackID = track

    @property
    def Width(self) -> float:
        return self.Right - self.Left

    @property
    def Height(self) -> float:
        return self.Bottom - self.Top

    @property
    def Area(self) -> float:
        return self.Width * self.Height

    @property
    def Center(self) -> Tuple[float, float]:
        return (self.Left + self.Right) / 2, (self.Top + self.Bottom) / 2

    @property
    def ROI(self) -> Tuple[float, float, float, float]:
        return self.Left, self.Top, self.Right, self.Bottom

    def Contains(self, x: float, y: float) -> bool:
        return self.Left <= x <= self.Right and self.Top <= y <= self.Bottom

    def __repr__(self) -> str:
        track = ("TrackID", "TrackStatus", "TrackFrames", "TrackLost") if self.TrackID >= 0 else ()
        box = ("Left", "Top", "Right", "Bottom", "Width", "Height", "Area")
        fields = [
            ("Confidence", f"{self.Confidence:g}"),
            *((name, getattr(self, name)) for name in ("ClassID", *track)),
            *((name, f"{getattr(self, name):g}") for name in box),
            ("Center", "({:g}, {:g})".format(*self.Center)),
        ]
        return describe("detectNet.Detection", fields, 9)


Detections = List[Detection]

_detect = fallible(
    "fvc_detect", c_void_p, PICTURE, c_size_t, POINTER(POINTER(Detection)), POINTER(c_size_t)
)
_draw = fallible(
    "fvc_draw_detections", c_void_p, PICTURE, PICTURE, POINTER(Detection), c_size_t, c_uint
)

_TRACKING_SETTINGS = {
    "minFrames": "tracker-min-frames",
    "dropFrames": "tracker-drop-frames",
    "overlapThreshold": "tracker-overlap",
}


class detectNet(WithClasses, WithThreshold):
    """Finds objects; by default with "ssd-mobilenet-v2", from a confidence of 0.5."""

    _kind = 1
    Detection = Detection

    def __init__(
        self,
        network: OptionalPath = None,
        argv: Argv = None,
        threshold: Optional[float] = None,
        model: OptionalPath = None,
        labels: OptionalPath = None,
        colors: OptionalPath = None,
        input_blob: Optional[str] = None,
        output_cvg: Optional[str] = None,
        output_bbox: Optional[str] = None,
        precision: Optional[str] = None,
        device: Optional[str] = None,
        allowGPUFallback: Optional[bool] = None,
    ) -> None:
        files = {"network": network, "model": model, "labels": labels, "colors": colors}
        blobs = {"input_blob": input_blob, "output_cvg": output_cvg, "output_bbox": output_bbox}
        self._load(argv, precision, device, allowGPUFallback, **files, **blobs, threshold=threshold)
        self._has_tracker = self.IsTrackingEnabled()

    @overload
    def Detect(
        self,
        image: cudaMemory,
        width: int = ...,
        height: int = ...,
        overlay: str = ...,
        format: str = ...,
    ) -> Detections: ...

    @overload
    def Detect(
        self,
        image: Sequence[cudaMemory],
        width: int = ...,
        height: int = ...,
        overlay: str = ...,
        format: str = ...,
    ) -> List[Detections]: ...

    def Detect(
        self,
        image: Union[cudaMemory, Sequence[cudaMemory]],
        width: int = 0,
        height: int = 0,
        overlay: str = "box,labels,conf",
        format: str = "rgba32f",
    ) -> Union[Detections, List[Detections]]:
        """The objects, largest first, drawn into the image. A list of images runs as one batch."""
        is_list = isinstance(image, (list, tuple))
        # Our own list, so that no other thread can take an image away during the run.
        images = [*image] if isinstance(image, (list, tuple)) else [image]
        pictures = [picture_of(each, width, height, format) for each in images]
        flags = parse_overlay(overlay)
        results = self._find(pictures) if pictures else []
        for picture, detections in zip(pictures, results):
            if flags and detections:
                self._draw(picture, picture, detections, flags)
        return results if is_list else results[0]

    def _find(self, pictures: List[Picture]) -> List[Detections]:
        count = len(pictures)
        batch, counts = (Picture * count)(*pictures), (c_size_t * count)()
        found = POINTER(Detection)()
        with self._handle as net:
            _detect(self._failed("detect objects"), net, batch, count, found, counts)
            copies = map(Detection.from_buffer_copy, found[: sum(counts)])
            return [list(itertools.islice(copies, each)) for each in counts]

    def _draw(self, input: Picture, output: Picture, detections: Detections, flags: int) -> None:
        array = (Detection * len(detections))(*detections)
        with self._handle as net:
            _draw(self._failed("draw"), net, input, output, array, len(array), flags)

    def Overlay(
        self,
        image: cudaMemory,
        detections: Detections,
        width: int = 0,
        height: int = 0,
        overlay: str = "box,labels,conf",
        format: str = "rgba32f",
        output: Optional[cudaMemory] = None,
    ) -> None:
        source, target = (picture_of(i, width, height, format) for i in (image, output or image))
        self._draw(source, target, list(detections), parse_overlay(overlay))
        pass_timestamp(image, output)

    GetConfidenceThreshold = WithThreshold.GetThreshold
    SetConfidenceThreshold = WithThreshold.SetThreshold

    def GetClusteringThreshold(self) -> float:
        return self._get("clustering")

    def SetClusteringThreshold(self, threshold: float) -> None:
        self._set("clustering", threshold)

    def GetOverlayAlpha(self) -> float:
        return self._get("alpha")

    def SetOverlayAlpha(self, alpha: float) -> None:
        self._set("alpha", alpha)

    def GetLineWidth(self) -> float:
        return self._get("line-width")

    def SetLineWidth(self, width: float) -> None:
        if width <= 0:
            raise Exception(f"{self._failed('set line-width')}: it must be above 0, not {width}")
        self._set("line-width", width)

    def IsTrackingEnabled(self) -> bool:
        return bool(self._get("tracking"))

    def SetTrackingEnabled(self, enabled: bool) -> None:
        self._set("tracking", bool(enabled))
        self._has_tracker |= bool(enabled)

    def GetTrackerType(self) -> Optional[str]:
        return "IOU" if self._has_tracker else None

    def SetTrackerType(self, type: str) -> None:
        if str(type).upper() == "KLT":
            Log.Warning("jetson.inference -- Fovea has no KLT tracker, so the IOU tracker is used")
        elif str(type).upper() != "IOU":
            raise Exception(f"{self._failed('set the tracker')}: there is no {type!r} tracker")
        self.SetTrackingEnabled(True)

    def GetTrackingParams(self) -> Dict[str, float]:
        values = {name: self._get(setting) for name, setting in _TRACKING_SETTINGS.items()}
        return {name: int(v) if name.endswith("Frames") else v for name, v in values.items()}

    def SetTrackingParams(
        self,
        minFrames: Optional[int] = None,
        dropFrames: Optional[int] = None,
        overlapThreshold: Optional[float] = None,
    ) -> None:
        given = (minFrames, dropFrames, overlapThreshold)
        for setting, value in zip(_TRACKING_SETTINGS.values(), given):
            if value is not None:
                self._set(setting, value)
