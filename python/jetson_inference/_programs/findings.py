"""The programs that print what they find."""

from typing import Sequence

from jetson_utils import adaptFontSize, cudaFont, cudaImage

from .. import actionNet, detectNet, imageNet, poseNet
from .frames import Frames


class _Captions:
    def __init__(self) -> None:
        self._font = cudaFont()

    def draw(self, image: cudaImage, lines: Sequence[str]) -> None:
        size = int(adaptFontSize(image.width))
        if size != self._font.GetSize():
            self._font = cudaFont(size=size)
        for row, line in enumerate(lines):
            self._font.OverlayText(
                image, 0, 0, line, 5, 5 + row * (size + 10), cudaFont.White, cudaFont.Gray40
            )


def classify(frames: Frames) -> None:
    net, captions = imageNet(argv=frames.argv), _Captions()
    top = max(int(frames.args.number("topK", 1, -(2**31), 2**31 - 1)), 0)
    for image in frames.capture():
        lines = []
        for class_id, confidence in net.Classify(image, topK=top):
            share, label = f"{100 * confidence:05.2f}%", net.GetClassLabel(class_id)
            print(f"imagenet:  {share} class #{class_id} ({label})")
            lines.append(f"{share} {label}")
        captions.draw(image, lines)
        frames.render(image, net)


def recognize(frames: Frames) -> None:
    net, captions = actionNet(argv=frames.argv), _Captions()
    for image in frames.capture():
        class_id, confidence = net.Classify(image)
        if class_id >= 0:
            label = net.GetClassLabel(class_id)
            print(f"actionnet:  {100 * confidence:2.5f}% class #{class_id} ({label})")
            captions.draw(image, [f"{100 * confidence:05.2f}% {label}"])
        frames.render(image, net)


def detect(frames: Frames) -> None:
    net = detectNet(argv=frames.argv)
    overlay = frames.args.text("overlay", "box,labels,conf")
    for image in frames.capture():
        detections = net.Detect(image, overlay=overlay)
        print(f"detected {len(detections)} objects in image", *detections, sep="\n")
        frames.render(image, net)


def find_poses(frames: Frames) -> None:
    net = poseNet(argv=frames.argv)
    overlay = frames.args.text("overlay", "links,keypoints")
    for image in frames.capture():
        poses = net.Process(image, overlay)
        print(f"detected {len(poses)} objects in image")
        for pose in poses:
            print(pose, pose.Keypoints, f"Links {pose.Links}", sep="\n")
        frames.render(image, net)
