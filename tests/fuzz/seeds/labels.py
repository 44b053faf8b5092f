"""Label and colour files of three classes, for each use."""

import sys
from pathlib import Path

FILES = [
    "cat\ndog\nbird\n",
    "\ufeff кошка \r\n\r\n犬\r\n\r\n",
    "0: a\n1: b\n2: c",
    "n01440764 tench, Tinca tinca\nn01443537 goldfish\nn01484850 shark\n",
    "background;%s%n\tvoid",
    "a, b, " + "é" * 40,
    "0 0 0\n255,128,1/1;7\n#a0B0c0\n#00112233\n(1|2|3e1)",
    "64 128 64\tAnimal\n192,0,128,Archway\n0 0 0 # void",
]
USES, CLASSES = 4, 3


def main(folder: Path) -> None:
    for use in range(USES):
        for i, text in enumerate(FILES):
            (folder / f"{use}-{i}").write_bytes(bytes([use + USES * (CLASSES - 1)]) + text.encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
