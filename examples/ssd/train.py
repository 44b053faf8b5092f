"""Trains a small one-class SSD to find balls in made-up photos. It stands in for your training."""

import random
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from torch import nn
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.ssd import SSD
from torchvision.transforms.functional import to_tensor

SIDE = 128
STEPS = 300


def make_photo() -> tuple[Image.Image, list[list[int]]]:
    """Balls and bricks on a dark ground, and the balls' boxes."""
    photo = Image.new("RGB", (SIDE, SIDE), tuple(random.choices(range(90), k=3)))
    pen = ImageDraw.Draw(photo)
    balls = []
    for index, quarter in enumerate(random.sample(range(4), 3)):
        size = random.randint(24, 48)
        left, top = (side * SIDE // 2 + random.randint(0, 62 - size) for side in divmod(quarter, 2))
        box = [left, top, left + size, top + size]
        (pen.ellipse if index else pen.rectangle)(box, tuple(random.choices(range(130, 256), k=3)))
        balls += [box] if index else []
    return photo, balls


def make_ssd() -> SSD:
    layers: list[nn.Module] = []
    for before, after in [(3, 16), (16, 32), (32, 48), (48, 64)]:
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    priors = DefaultBoxGenerator([[]], scales=[0.22, 0.5])
    return SSD(nn.Sequential(*layers), priors, (SIDE, SIDE), num_classes=2)


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    ssd = make_ssd().train()
    optimiser = torch.optim.Adam(ssd.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        photos, boxes = zip(*(make_photo() for _ in range(8)), strict=True)
        targets = [
            {"boxes": torch.tensor(balls).float(), "labels": torch.ones(len(balls)).long()}
            for balls in boxes
        ]
        optimiser.zero_grad()
        sum(ssd([to_tensor(photo) for photo in photos], targets).values()).backward()
        optimiser.step()
        schedule.step()

    torch.save(ssd, "balls.pt")
    Path("labels.txt").write_text("background\nball\n")
    photo, balls = make_photo()
    photo.save("test.png")
    print("test.png has balls at", balls)


if __name__ == "__main__":
    main()
