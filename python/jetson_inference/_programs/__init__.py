"""imagenet.py and its kin."""

import io
import os
import sys
from pathlib import Path
from typing import Callable, Dict, List, Optional, Tuple, Type

from jetson_utils import Log
from jetson_utils._library import LOG_FLAGS, OUTPUT_FLAGS, SOURCE_FLAGS, CommandLine, usage

from .. import actionNet, backgroundNet, depthNet, detectNet, imageNet, poseNet, segNet, tensorNet
from . import findings, maps
from .frames import Frames, view

# Each program's function, its network, and what it does.
PROGRAMS: Dict[str, Tuple[Callable[[Frames], None], Optional[Type[tensorNet]], str]] = {
    "imagenet": (findings.classify, imageNet, "Classifies each frame."),
    "actionnet": (findings.recognize, actionNet, "Classifies the action in a video."),
    "detectnet": (findings.detect, detectNet, "Finds objects in each frame."),
    "posenet": (findings.find_poses, poseNet, "Finds poses in each frame."),
    "segnet": (maps.segment, segNet, "Gives each part of a frame a class."),
    "depthnet": (maps.estimate_depth, depthNet, "Estimates depth in each frame."),
    "backgroundnet": (maps.remove_background, backgroundNet, "Removes or replaces the background."),
    "video-viewer": (view, None, "Copies frames from the input to the output."),
}


def _refuse_to_overwrite(output: Path, surplus: Path) -> None:
    """The shell spreads a pattern that has no quotes, and its second match would be the output."""
    is_alike = output.suffix and output.suffix.lower() == surplus.suffix.lower()
    if is_alike and output.exists() and surplus.exists():
        raise ValueError(
            f"{output} would be overwritten, as only the first file is the input;"
            " a pattern needs quotes"
        )


def _run(name: str, argv: List[str]) -> int:
    stem = name.replace("-console", "").replace("-camera", "")
    program, network, purpose = PROGRAMS[stem]
    flag_sets = SOURCE_FLAGS | OUTPUT_FLAGS | LOG_FLAGS | (1 << network._kind if network else 0)
    synopsis = f"usage: {name}.py [flags] {'[input [output]]' if network else 'input [output]'}"
    args = CommandLine(argv)
    if args.has("help") or "-h" in argv:
        print(synopsis, purpose, usage(flag_sets), sep="\n\n")
        return 0
    if not (network or args.position(0)):
        print(synopsis, file=sys.stderr)
        return 2
    args.warn_unknown(flag_sets)
    if args.position(2):
        _refuse_to_overwrite(Path(args.position(1)), Path(args.position(2)))
        Log.Warning(f"{name}.py: ignoring {args.position(2)!r} and on; a pattern needs quotes")
    program(Frames([*argv, "--headless"] if name.endswith("-console") else argv))
    return 0


def main() -> int:
    """Runs the program that sys.argv[0] names."""
    name = Path(sys.argv[0]).stem
    # The library writes to the same stream, so lines must not wait in Python's buffer.
    sys.stdout = io.TextIOWrapper(sys.stdout.buffer, "utf-8", line_buffering=True)
    try:
        return _run(name, sys.argv)
    except KeyboardInterrupt:
        return 0
    except Exception as problem:
        print(f"{name}.py: {problem}", file=sys.stderr)
        # A line that could not be written would fail again, and noisily, as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
