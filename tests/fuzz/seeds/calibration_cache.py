"""TensorRT's calibration caches for the target's network, with usual scales and extreme ones."""

import random
import struct
import sys
from pathlib import Path

TENSORS = "xabcdefghijklm"
SCALES = 0.0, 1e-45, 1.2e-38, 1e-30, 1e-9, 0.004, 0.01, 0.03, 1.0, 1e9, 1e30, 1.3e36


def cache(scales, end="\n"):
    lines = [f"{name}: {struct.pack('>f', scale).hex()}" for name, scale in scales.items()]
    return end.join(["TRT-8601-EntropyCalibration2", *lines, ""])


def seeds():
    dice = random.Random(0)
    for scale in SCALES:
        yield cache(dict.fromkeys(TENSORS, scale))
    for _ in range(40):
        names = [*dice.sample(TENSORS, dice.randint(3, len(TENSORS))), "(Unnamed Layer* 3) [a:b]"]
        yield cache({name: dice.choice(SCALES) for name in names}, dice.choice(["\n", "\r\n"]))


if __name__ == "__main__":
    for number, seed in enumerate(seeds()):
        Path(sys.argv[1], str(number)).write_bytes(seed.encode())
