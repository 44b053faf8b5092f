"""poseNet."""

import ctypes
from ctypes import POINTER, c_float, c_int, c_size_t, c_uint, c_void_p
from typing import List, Optional, Sequence, Tuple, Union

from jetson_utils import cudaImage
from jetson_utils._library import PICTURE, decode, describe, fallible, whole
from jetson_utils._memory import pass_timestamp, picture_of

from ._network import Argv, OptionalPath, WithThreshold, parse_overlay


class _Keypoint(ctypes.Structure):
    _fields_ = (("id", c_int), ("x", c_float), ("y", c_float))


_Link = c_int * 2


class _Pose(ctypes.Structure):
    _fields_ = (
        ("id", c_int),
        ("box", c_float * 4),
        ("keypoint_count", c_int),
        ("link_count", c_int),
        ("keypoints", POINTER(_Keypoint)),
        ("links", POINTER(_Link)),
    )


_find = fallible("fvc_find_poses", c_void_p, PICTURE, POINTER(POINTER(_Pose)), POINTER(c_size_t))
_draw = fallible("fvc_draw_poses", c_void_p, PICTURE, PICTURE, POINTER(_Pose), c_size_t, c_uint)


def _find_name(names: Sequence[str], name: str) -> int:
    return next((i for i, each in enumerate(names) if each.lower() == name.lower()), -1)


class Keypoint:
    def __init__(self, id: int = 0, x: float = 0, y: float = 0) -> None:
        self.ID, self.x, self.y = id, float(x), float(y)
        self._names: Sequence[str] = ()

    def __repr__(self) -> str:
        name = f" ({self._names[self.ID]})" if 0 <= self.ID < len(self._names) else ""
        fields = [("ID", f"{self.ID}{name}"), ("x", f"{self.x:g}"), ("y", f"{self.y:g}")]
        return describe("poseNet.ObjectPose.Keypoint", fields, 5)


Keypoints = List[Keypoint]


class ObjectPose:
    """`Links` are pairs of places in `Keypoints`."""

    Keypoint = Keypoint

    def __init__(self, id: int = 0) -> None:
        self.ID = id
        self.Left = self.Top = self.Right = self.Bottom = 0.0
        self.Keypoints: Keypoints = []
        self.Links: List[Tuple[int, int]] = []
        self._names: Sequence[str] = ()

    @classmethod
    def _read(cls, found: _Pose, names: Sequence[str]) -> "ObjectPose":
        pose = cls(found.id)
        pose.Left, pose.Top, pose.Right, pose.Bottom = found.box
        pose.Keypoints = [Keypoint(k.id, k.x, k.y) for k in found.keypoints[: found.keypoint_count]]
        pose.Links = [(a, b) for a, b in found.links[: found.link_count]]
        pose._names = names
        for keypoint in pose.Keypoints:
            keypoint._names = names
        return pose

    def _write(self) -> _Pose:
        points = [_Keypoint(whole(each.ID), each.x, each.y) for each in self.Keypoints]
        links = [_Link(whole(a), whole(b)) for a, b in self.Links]
        if not all(0 <= place < len(points) for link in links for place in link):
            raise IndexError(f"the links {self.Links} do not fit {len(points)} keypoints")
        arrays = (_Keypoint * len(points))(*points), (_Link * len(links))(*links)
        return _Pose(whole(self.ID), self.ROI, len(points), len(links), *arrays)

    @property
    def ROI(self) -> Tuple[float, float, float, float]:
        return self.Left, self.Top, self.Right, self.Bottom

    def FindKeypoint(self, keypoint: Union[int, str]) -> int:
        """The place in `Keypoints` of the one with this ID or name, or -1."""
        id = _find_name(self._names, keypoint) if isinstance(keypoint, str) else keypoint
        return next((i for i, each in enumerate(self.Keypoints) if id == each.ID), -1)

    def FindLink(self, a: Union[int, str], b: Union[int, str]) -> int:
        """The place in `Links` of the one between two IDs or names, or -1."""
        ends = {self.FindKeypoint(a), self.FindKeypoint(b)}
        return next((i for i, link in enumerate(self.Links) if set(link) == ends), -1)

    def __repr__(self) -> str:
        box = [(name, f"{getattr(self, name):g}") for name in ("Left", "Top", "Right", "Bottom")]
        counts = [("Keypoints", len(self.Keypoints)), ("Links", len(self.Links))]
        return describe("poseNet.ObjectPose", [("ID", self.ID), *box, *counts], 11)


Poses = List[ObjectPose]


class poseNet(WithThreshold):
    """Finds bodies or hands; by default with "resnet18-body", from a confidence of 0.15."""

    _kind = 3
    ObjectPose = ObjectPose

    def __init__(
        self,
        network: OptionalPath = None,
        argv: Argv = None,
        threshold: Optional[float] = None,
        precision: Optional[str] = None,
        device: Optional[str] = None,
        allowGPUFallback: Optional[bool] = None,
    ) -> None:
        self._load(argv, precision, device, allowGPUFallback, network=network, threshold=threshold)
        self._names = tuple(decode(self._class(i).label) for i in range(self._info.class_count))

    def Process(self, image: cudaImage, overlay: str = "links,keypoints") -> Poses:
        """The poses, which are drawn into the image."""
        found, count = POINTER(_Pose)(), c_size_t()
        picture, flags = picture_of(image), parse_overlay(overlay)
        with self._handle as net:
            _find(self._failed("process the image"), net, picture, found, count)
            _draw(self._failed("draw"), net, picture, picture, found, count, flags)
            return [ObjectPose._read(each, self._names) for each in found[: count.value]]

    def Overlay(
        self,
        input: cudaImage,
        poses: Poses,
        overlay: str = "links,keypoints",
        output: Optional[cudaImage] = None,
    ) -> None:
        if not all(isinstance(pose, ObjectPose) for pose in poses):
            raise TypeError(f"{self._failed('draw')}: expected a list of poseNet.ObjectPose")
        pictures = picture_of(input), picture_of(input if output is None else output)
        array = (_Pose * len(poses))(*(pose._write() for pose in poses))
        with self._handle as net:
            _draw(self._failed("draw"), net, *pictures, array, len(array), parse_overlay(overlay))
        pass_timestamp(input, output)

    def GetNumKeypoints(self) -> int:
        return len(self._names)

    def GetKeypointName(self, index: int) -> str:
        return decode(self._class(index).label)

    def FindKeypointID(self, name: str) -> int:
        id = _find_name(self._names, name)
        if id < 0:
            raise Exception(f"jetson.inference -- no keypoint is named {name!r}: {self._names}")
        return id

    def SetKeypointAlpha(self, alpha: float, keypoint: int = -1) -> None:
        """Of one keypoint, or with -1 of all."""
        if not 0 <= alpha <= 255:
            raise Exception(f"{self._failed('set alpha')}: it runs from 0 to 255, not {alpha}")
        for index in range(len(self._names)) if keypoint < 0 else [keypoint]:
            self._class(index).color.a = alpha

    def GetKeypointScale(self) -> float:
        return self._get("keypoint-scale")

    def SetKeypointScale(self, scale: float) -> None:
        self._set("keypoint-scale", scale)

    def GetLinkScale(self) -> float:
        return self._get("link-scale")

    def SetLinkScale(self, scale: float) -> None:
        self._set("link-scale", scale)
