"""Arrays of every type, order and version, as NumPy writes them."""

import sys
from pathlib import Path

import numpy as np

SHAPES = [(), (0,), (3,), (2, 3), (1, 2, 0), (1, 2, 1, 2, 1, 2)]
TYPES = ["<f2", "<f4", ">f8", "|b1", "|i1", ">i2", "<i4", "<i8", "|u1", "<u2", ">u4", "<u8", "<c8"]


def main(folder: Path) -> None:
    for i, code in enumerate(TYPES):
        for j, shape in enumerate(SHAPES):
            array = np.arange(np.prod(shape)).reshape(shape).astype(code, order="CF"[(i + j) % 2])
            with (folder / f"{i}-{j}").open("wb") as file:
                np.lib.format.write_array(file, array, version=(1 + i % 3, 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
