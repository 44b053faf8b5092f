from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Sequence, overload

import numpy as np

from . import _native
from ._errors import ArgumentError
from ._image import Image, as_image
from ._values import Path

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._native import FindingTuple, Handle

Kind = Literal["classify", "detect", "segment", "pose", "depth", "matte", "action"]
_MOST_LINES = 20


class Box(NamedTuple):
    """In the image's pixels."""

    left: float
    top: float
    right: float
    bottom: float


class Keypoint(NamedTuple):
    """A joint or a landmark. A score of 0 means that it was not found."""

    name: str
    x: float
    y: float
    score: float


@dataclass(frozen=True)
class Finding:
    """A class, a detection or a pose.

    Attributes:
        score: In segmentation, the class's share of the pixels.
        track_id: From 1, in a video with tracking.
        frames_lost: Since the "iou" tracker last saw it.
    """

    class_id: int
    label: str
    score: float
    box: Box | None = None
    keypoints: tuple[Keypoint, ...] = ()
    track_id: int | None = None
    frames_lost: int = 0

    def __str__(self) -> str:
        words = f"{self.score:6.1%}  {self.label}"
        if self.track_id is not None:
            words += f" #{self.track_id}"
        if self.box is not None:
            words += " at ({:.0f}, {:.0f}, {:.0f}, {:.0f})".format(*self.box)
        return words


class Result(_native.ResultFields, Sequence[Finding]):
    """What a task found in one image: a sequence of findings, best first, and perhaps a map.

    In a notebook it shows as a picture.

    Attributes:
        kind: That of its task.
    """

    kind: Kind

    # What has been fetched from the library so far. A pickle holds all of it, and no handle.
    _findings: tuple[Finding, ...] | None = None
    _map: NDArray[Any] | None = None
    _json: str | None = None

    def __init__(self, handle: Handle, kind: Kind, image: object) -> None:
        self._handle: Handle | None = handle
        self.kind = kind
        self._image = image  # an array becomes an Image when that is needed

    @property
    def image(self) -> Image:
        """What the task was given, which is not a copy."""
        if self._image is None:
            raise ArgumentError("a pickled result has no image")
        self._image = image = as_image(self._image)
        return image

    def _live_handle(self) -> Handle:
        if self._handle is None:
            raise ArgumentError("a pickled result cannot be drawn; pickle its draw() instead")
        return self._handle

    @property
    def findings(self) -> tuple[Finding, ...]:
        if self._findings is None:
            found = _native.result_findings(self._live_handle())
            self._findings = tuple(map(self._make_finding, found))
        return self._findings

    def _make_finding(self, fields: FindingTuple) -> Finding:
        class_id, label, score, edges, track_id, frames_lost, points = fields
        box = Box(*edges) if self.kind in ("detect", "pose") else None
        keypoints = tuple(map(Keypoint._make, points))
        return Finding(class_id, label, score, box, keypoints, track_id or None, frames_lost)

    @property
    def class_ids(self) -> NDArray[np.int64]:
        return np.array([finding.class_id for finding in self], np.int64)

    @property
    def scores(self) -> NDArray[np.float32]:
        return np.array([finding.score for finding in self], np.float32)

    @property
    def boxes(self) -> NDArray[np.float32]:
        """A row of left, top, right and bottom for each finding that has a box."""
        return np.array([each.box for each in self if each.box], np.float32).reshape(-1, 4)

    @property
    def map(self) -> NDArray[Any] | None:
        """At the image's size: uint8 class ids, float32 depths, or a uint8 matte."""
        if self._map is None and self._handle is not None:
            self._map = _native.result_map(self._handle)
        return self._map

    def to_dict(self) -> dict[str, Any]:
        """What `fovea TASK --json` prints for the image."""
        line: dict[str, Any] = json.loads(self._json or self._make_json())
        return line

    def _make_json(self) -> str:
        handle, image = self._live_handle(), self.image
        line = _native.result_json(handle, os.fsencode(image.source or ""), image.frame)
        return line if image.time is None else json.dumps({**json.loads(line), "time": image.time})

    def draw(self, image: Any = None) -> Image:
        """A new picture of the result on its image, or on another of the same size."""
        handle = self._live_handle()
        base = as_image(self.image if image is None else image)
        picture = _native.draw_result(handle, base._handle)
        return Image._adopt(picture, base.source, base.frame, base.time)

    def save(self, path: Path) -> None:
        """Writes that picture as a .png or .jpg file."""
        self.draw().save(path)

    def __len__(self) -> int:
        return len(self.findings)

    def __bool__(self) -> bool:
        return self.kind in ("depth", "matte") or len(self) > 0

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Finding, ...]: ...
    def __getitem__(self, index: int | slice) -> Finding | tuple[Finding, ...]:
        return self.findings[index]

    def __getstate__(self) -> dict[str, Any]:
        line = self._json or self._make_json()
        fetched = {"_findings": self.findings, "_map": self.map, "_json": line}
        return {**fetched, "kind": self.kind, "_image": None, "_handle": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        line = self.to_dict()
        place = f"{line['source'] or 'image'} ({line['width']}x{line['height']})"
        if "time" in line:
            place += f" at {line['time']:.2f} s"
        if self.kind == "depth":
            return "{}: depth from {min:.3g} to {max:.3g}".format(place, **line["depth"])
        if self.kind == "matte":
            return f"{place}: {line['foreground']:.1%} foreground"

        noun = {"detect": "detection", "pose": "pose"}.get(self.kind, "class")
        plural = "" if len(self) == 1 else "es" if noun == "class" else "s"
        lines = [f"{place}: {len(self)} {noun}{plural}", *map(str, self[:_MOST_LINES])]
        if len(self) > _MOST_LINES:
            lines.append(f"and {len(self) - _MOST_LINES} more")
        return "\n  ".join(lines)

    def _repr_png_(self) -> bytes | None:
        can_draw = self._image is not None and self.image._host_handle is not None
        return self.draw().encode() if can_draw else None
