"""jetson-inference on Fovea. docs/jetson-python.md lists what differs."""

from jetson_utils import VERSION

from ._classification import actionNet, imageNet
from ._detection import detectNet
from ._maps import backgroundNet, depthNet, segNet
from ._network import tensorNet
from ._pose import poseNet

__all__ = [
    "VERSION",
    "actionNet",
    "backgroundNet",
    "depthNet",
    "detectNet",
    "imageNet",
    "poseNet",
    "segNet",
    "tensorNet",
]
