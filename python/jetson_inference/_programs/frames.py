"""The loop that every program runs."""

import signal
from typing import Iterator, List, Optional

from jetson_utils import Log, cudaImage, videoOutput, videoSource
from jetson_utils._library import CommandLine
from jetson_utils._log import check_log

from .. import tensorNet


class Frames:
    """The input and the output of a command line."""

    def __init__(self, argv: List[str]) -> None:
        self.argv, self.args = argv, CommandLine(argv)
        self._source = videoSource(argv=argv, positionArg=0)
        self._is_stopped = False

    def capture(self, format: str = "rgb8") -> Iterator[cudaImage]:
        """The output opens only now, so that a mistake elsewhere leaves no file behind."""
        source = self._source
        output = self._output = videoOutput(argv=self.argv, positionArg=1)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        source.Open()
        while source.IsStreaming() and output.IsStreaming() and not self._is_stopped:
            image = source._capture(format, 200, may_end=True)
            if image is not None:
                yield image
        output.Close()
        if not (source.IsStreaming() or source.GetFrameCount()):
            raise Exception(f"{source.GetOptions()['resource']} gave no frame")

    def _stop(self, number: int, _: object) -> None:
        """The first signal lets a video be finished; a second ends the program at once."""
        self._is_stopped = True
        signal.signal(number, signal.SIG_DFL)

    def render(self, image: cudaImage, net: Optional[tensorNet] = None) -> None:
        self._output.Render(image)
        if net:
            self._output.SetStatus(f"{net.GetNetworkName()} | {net.GetNetworkFPS():.0f} FPS")
            net.PrintProfilerTimes()
        check_log("jetson.utils")


def view(frames: Frames) -> None:
    for count, image in enumerate(frames.capture()):
        if count < 15 or count % 25 == 0:
            Log.Verbose(f"video-viewer:  captured {count} frames ({image.width} x {image.height})")
        frames.render(image)
