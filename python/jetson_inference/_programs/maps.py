"""The programs that paint each frame."""

from ctypes import c_bool, c_char_p
from typing import List, Sequence

from jetson_utils import cudaImage, cudaOverlay, cudaResize, loadImage
from jetson_utils._library import declare, encode

from .. import backgroundNet, depthNet, segNet
from .frames import Frames

_list_has = declare("fvc_list_has", c_bool, c_char_p, c_char_p)


def _chosen_views(frames: Frames, *views: str) -> List[bool]:
    """Whether --visualize names each of the views. By default it names them all."""
    words = frames.args.text("visualize", ",".join(views))
    chosen = [_list_has(encode(words), encode(view)) for view in views]
    if not any(chosen):
        raise ValueError(f"--visualize={words} has neither {' nor '.join(views)}")
    return chosen


def _like(image: cudaImage, scale: float) -> cudaImage:
    return cudaImage(max(image.width * scale, 1), max(image.height * scale, 1), like=image)


def _side_by_side(images: Sequence[cudaImage]) -> cudaImage:
    if len(images) == 1:
        return images[0]
    left, right = images
    both = cudaImage(left.width + right.width, left.height, like=left)
    cudaOverlay(left, both)
    cudaOverlay(right, both, left.width)
    return both


def _print_class_shares(net: segNet) -> None:
    grid = cudaImage(*net.GetGridSize(), "gray8")
    net.Mask(grid)
    cells = grid._bytes().tobytes()
    print(
        f"grid size:   {grid.width}x{grid.height}", f"num classes: {net.GetNumClasses()}", sep="\n"
    )
    print("-" * 41, " ID  class name        count     %", "-" * 41, sep="\n")
    for class_id in range(net.GetNumClasses()):
        label, count = net.GetClassDesc(class_id), cells.count(class_id)
        print(f" {class_id:>2}  {label:<18} {count:>3}   {count / len(cells):f}")


def segment(frames: Frames) -> None:
    shows_overlay, shows_mask = _chosen_views(frames, "overlay", "mask")
    filter_mode = frames.args.text("filter-mode", "linear")
    net = segNet(argv=frames.argv)
    if frames.args.has("legend"):
        net._save_legend(frames.args.text("legend"))
    for image in frames.capture():
        net.Process(image, ignore_class=frames.args.text("ignore-class", "void"))
        views = []
        if shows_overlay:
            views.append(_like(image, 1))
            net.Overlay(views[-1], filter_mode=filter_mode)
        if shows_mask:
            views.append(_like(image, 0.5 if shows_overlay else 1))
            net.Mask(views[-1], filter_mode=filter_mode)
        frames.render(_side_by_side(views), net)
        if frames.args.has("stats"):
            _print_class_shares(net)


def estimate_depth(frames: Frames) -> None:
    shows_input, shows_depth = _chosen_views(frames, "input", "depth")
    scale = frames.args.number("depth-size", 1, 0.001, 16)
    colormap = frames.args.text("colormap", "viridis-inverted")
    net = depthNet(argv=frames.argv)
    for image in frames.capture():
        depth = _like(image, scale)
        net.Process(image, depth, colormap, frames.args.text("filter-mode", "linear"))
        frames.render(_side_by_side([image] * shows_input + [depth] * shows_depth), net)


def remove_background(frames: Frames) -> None:
    filter_mode, path = frames.args.text("filter-mode", "linear"), frames.args.text("replace")
    replacement = loadImage(path, "rgba8") if path else None
    net = backgroundNet(argv=frames.argv)
    for image in frames.capture("rgba8"):
        net.Process(image, filter=filter_mode)
        result = image
        if replacement is not None:
            result = _like(image, 1)
            cudaResize(replacement, result, filter_mode)
            cudaOverlay(image, result)
        frames.render(result, net)
