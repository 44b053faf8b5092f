"""For each decoder: plain, tracked and raw, on ordinary numbers and with some extreme ones."""

import random
import sys
from pathlib import Path

HEADS = 23
SETTINGS = [0, 0b1, 0b10, 0b11100]


def main(folder: Path) -> None:
    dice = random.Random(0)
    for head in range(HEADS):
        for settings in SETTINGS:
            for most in (200, 256):
                values = [dice.randrange(most) for _ in range(61)]
                choices = [head, settings, 0, 0, 0, 0, 0]
                (folder / f"{head}-{settings}-{most}").write_bytes(bytes(choices + values))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
