"""Exports a torchvision SSD or SSDLite as ONNX, with a description beside it.

usage: export.py MODEL.pt LABELS.txt, where MODEL.pt is your own, from torch.save(model)
"""

import json
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.ssd import SSD


class ScoresAndBoxes(nn.Module):
    """The network without its resizing and NMS, which Fovea does: a row for each prior."""

    def __init__(self, ssd: SSD, example: Tensor) -> None:
        super().__init__()
        self.ssd = ssd
        height, width = example.shape[2:]
        images = ImageList(example, [(height, width)])
        corners = ssd.anchor_generator(images, self.features(example))[0]
        corners = corners / torch.tensor([width, height, width, height])
        self.centres = (corners[:, :2] + corners[:, 2:]) / 2
        self.sizes = corners[:, 2:] - corners[:, :2]

    def features(self, image: Tensor) -> list[Tensor]:
        maps = self.ssd.backbone(image)
        return [maps] if isinstance(maps, Tensor) else list(maps.values())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        head = self.ssd.head(self.features(image))
        offsets = head["bbox_regression"] / torch.tensor(self.ssd.box_coder.weights)
        centres = self.centres + offsets[..., :2] * self.sizes
        halves = self.sizes * offsets[..., 2:].exp() / 2
        return head["cls_logits"].softmax(-1), torch.cat([centres - halves, centres + halves], -1)


def main(checkpoint: Path, labels: Path) -> None:
    ssd = torch.load(checkpoint, map_location="cpu", weights_only=False).eval()
    width, height = ssd.transform.fixed_size
    example = torch.zeros(1, 3, height, width)
    torch.onnx.export(
        ScoresAndBoxes(ssd, example).eval(),
        (example,),
        checkpoint.with_suffix(".onnx"),
        output_names=["scores", "boxes"],
        external_data=False,
        verbose=False,
    )
    description = {
        "version": 1,
        "task": "detect",
        "resize": "stretch",
        "channel_order": "rgb",
        "scale": "1/255",
        "mean": ssd.transform.image_mean,
        "std": ssd.transform.image_std,
        "labels": labels.read_text().splitlines(),
    }
    checkpoint.with_suffix(".fovea.json").write_text(json.dumps(description, indent=2) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
