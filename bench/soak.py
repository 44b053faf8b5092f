"""Runs four live streams for a long time, and checks that memory and delay stay flat.

Two streams come from an RTSP server on loopback and two are test patterns. Each is tracked, drawn
and recorded. A frame's delay is when its JSON line arrives less its time in the stream; that has
an unknown constant in it, so it is shown above the stream's least.
"""

import argparse
import json
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

PARTS = 10
MEMORY_GROWTH_MB = 5
DELAY_GROWTH_MS = 20


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def resident_mb(process: subprocess.Popen[str]) -> float:
    """Without the pages of files, whose eviction would hide growth."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) / 1024


def watch(process: subprocess.Popen[str], seconds: float) -> list[tuple[float, float, int]]:
    """For each part of the run: median memory, the worst stream's median delay, and frames."""
    assert process.stdout
    delays: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in range(PARTS)])
    memory: list[list[float]] = [[] for _ in range(PARTS)]
    start = None
    for line in process.stdout:
        now, frame = time.monotonic(), json.loads(line)
        start = start or now
        part = int((now - start) / seconds * PARTS)
        if part >= PARTS:
            break
        delays[frame["source"]][part].append(1e3 * (now - frame["time"]))
        memory[part].append(resident_mb(process))
    if len(delays) != 4 or not all(all(parts) for parts in delays.values()):
        sys.exit("a stream stopped")
    streams = [(parts, min(map(min, parts))) for parts in delays.values()]
    return [
        (
            statistics.median(memory[part]),
            max(statistics.median(parts[part]) - least for parts, least in streams),
            len(memory[part]),
        )
        for part in range(PARTS)
    ]


def soak(options: argparse.Namespace, folder: Path) -> list[tuple[float, float, int]]:
    width, height = options.size.split("x")
    address = f"rtsp://127.0.0.1:{free_port()}"
    common = [options.fovea, "detect", options.model, "--width", width, "--height", height]
    common += ["--framerate", options.rate, "--threads", "1", *options.flags]
    serve = [*common, "test://ball", "test://smpte", "-o", f"{address}/%i", "--quiet"]
    inputs = [f"{address}/0", f"{address}/1", "test://ball", "test://smpte"]
    run = [*common, *inputs, "--track", "--json", "-o", folder / "%i.mp4", "--bitrate", "200000"]
    with (
        subprocess.Popen(serve) as server,
        subprocess.Popen(run, stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            return watch(process, 60 * options.minutes)
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
            server.send_signal(signal.SIGINT)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a detector")
    parser.add_argument("flags", nargs="*", help="for fovea detect, after a --")
    parser.add_argument("--fovea", default="build/fovea")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--size", default="320x180")
    parser.add_argument("--rate", default="10")
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        parts = soak(options, Path(folder))

    print("minute  memory, MB  delay, ms  frames")
    for index, (memory, delay, frames) in enumerate(parts, 1):
        print(f"{options.minutes * index / PARTS:6.1f}  {memory:10.1f}  {delay:9.1f}  {frames:6}")
    # The first part holds the start.
    memory, delay = (parts[-1][i] - parts[1][i] for i in range(2))
    print(f"from the second part to the last: memory {memory:+.1f} MB, delay {delay:+.1f} ms")
    return int(memory > MEMORY_GROWTH_MB or delay > DELAY_GROWTH_MS)


if __name__ == "__main__":
    sys.exit(main())
