"""Small JPEG and PNG files of every kind of pixel, with each EXIF orientation in turn."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

KINDS = [
    *[("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")],
    *[("JPEG", mode, {"progressive": True}) for mode in ("L", "RGB", "CMYK")],
    ("JPEG", "RGB", {"subsampling": 0, "restart_marker_blocks": 1}),
    *[("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")],
    ("PNG", "P", {"transparency": 1}),
    ("PNG", "RGB", {"transparency": (1, 2, 3), "icc_profile": b"profile"}),
]


def main(folder: Path) -> None:
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 17, 4), np.uint8))
    for i, (kind, mode, options) in enumerate(KINDS):
        exif = Image.Exif()
        exif[0x0112] = 1 + i % 8
        image = noise.convert("L" if mode == "I;16" else "RGBA").convert(mode)
        image.save(folder / str(i), kind, exif=exif, **options)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
