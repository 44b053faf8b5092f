"""The programs that print what they find."""

from jetson_utils import cudaFont, cudaImage

from .. import actionNet, detectNet, imageNet, poseNet
from .frames import Frames


def _caption(font: cudaFont, image: cudaImage, row: int, confidence: float, label: str) -> None:
    text, y = f"{100 * confidence:05.2f}% {label}", 5 + row * (font.GetSize() + 5)
    font.OverlayText(image, text=text, x=5, y=y, color=font.White, background=font.Gray40)


def classify(frames: Frames) -> None:
    net, font = imageNet(argv=frames.argv), cudaFont()
    top = max(int(frames.args.number("topK", 1, -(2**31), 2**31 - 1)), 0)
    for image in frames.capture():
        for row, (class_id, confidence) in enumerate(net.Classify(image, topK=top)):
            label = net.GetClassLabel(class_id)
            print(f"imagenet:  {100 * confidence:05.2f}% class #{class_id} ({label})")
            _caption(font, image, row, confidence, label)
        frames.render(image, net)


def recognize(frames: Frames) -> None:
    net, font = actionNet(argv=frames.argv), cudaFont()
    for image in frames.capture():
        class_id, confidence = net.Classify(image)
        if class_id >= 0:
            label = net.GetClassLabel(class_id)
            print(f"actionnet:  {100 * confidence:2.5f}% class #{class_id} ({label})")
            _caption(font, image, 0, confidence, label)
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
