"""The loop that every program runs."""

import signal
from typing import Iterator, List, Optional

from jetson_utils import Log, cudaImage, videoOutput, videoSource
from jetson_utils._library import CommandLine

from .. import tensorNet


class Frames:
    """The input and the output of a command line."""

    def __init__(self, argv: List[str]) -> None:
        self.argv, self.args = argv, CommandLine(argv)
        self._is_stopped = False
        self._source = videoSource(self.args.position(0) or self.args.text("camera"), argv)
        self._output = videoOutput(self.args.position(1), argv)

    def capture(self, format: str = "rgb8") -> Iterator[cudaImage]:
        self._source.Open()
        while self._source.IsStreaming() and self._output.IsStreaming() and not self._is_stopped:
            image = self._source._capture(format, 200, may_end=True)
            if image is not None:
                yield image

    def render(self, image: cudaImage, net: Optional[tensorNet] = None) -> None:
        self._output.Render(image)
        if net:
            self._output.SetStatus(f"{net.GetNetworkName()} | {net.GetNetworkFPS():.0f} FPS")
            net.PrintProfilerTimes()

    def stop(self, *_: object) -> None:
        """Ends the loop after this frame. A second Ctrl-C does not wait for that."""
        self._is_stopped = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def close(self) -> None:
        self._output.Close()


def view(frames: Frames) -> None:
    for count, image in enumerate(frames.capture()):
        if count < 15 or count % 25 == 0:
            Log.Verbose(f"video-viewer:  captured {count} frames ({image.width} x {image.height})")
        frames.render(image)
