"""Exports torchvision and timm architectures with PyTorch, then checks and times them.

Weights are random, so nothing is downloaded. On a GPU the peers are the PyTorch modules themselves.
Any other option goes to suite.py.
"""

import argparse
import math
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Architecture:
    library: str = "torchvision"
    shape: tuple[int, ...] = (1, 3, 224, 224)
    dynamo: bool = False  # The two exporters write the same layers quite differently.
    options: dict[str, Any] = field(default_factory=dict)


NO_BACKBONE = {"weights_backbone": None}
ARCHITECTURES = {
    "efficientnet_b0": Architecture(),
    "convnext_tiny": Architecture(),
    "mobilenet_v3_large": Architecture(),
    "shufflenet_v2_x1_0": Architecture(),
    "densenet121": Architecture(),
    "regnet_y_800mf": Architecture(),
    "inception_v3": Architecture(shape=(1, 3, 299, 299), options={"init_weights": False}),
    "deeplabv3_mobilenet_v3_large": Architecture(shape=(1, 3, 320, 320), options=NO_BACKBONE),
    "r3d_18": Architecture(shape=(1, 3, 8, 112, 112)),
    "vit_b_16": Architecture(),
    "swin_t": Architecture(),
    "resnest14d": Architecture("timm"),
    "ghostnet_100": Architecture("timm", dynamo=True),
    "mobilevit_xs": Architecture("timm", (1, 3, 256, 256)),
    "deit_tiny_patch16_224": Architecture("timm", dynamo=True),
}


def randomise(network: Any, image: Any) -> None:
    """Gives every layer a say in the output; in a fresh network many are zero or the identity."""
    for name, parameter in network.named_parameters():
        if name.endswith("weight") and parameter.dim() > 1:
            parameter.normal_(0, 1 / math.sqrt(parameter[0].numel()))
        elif name.endswith(("weight", "layer_scale", "gamma")):
            parameter.uniform_(0.5, 1.5)
        else:
            parameter.normal_(0, 0.1)

    def fit_statistics(norm: Any, inputs: Any) -> None:
        size = float(inputs[0].square().mean().sqrt())
        norm.running_mean.normal_(0, 0.2 * size)
        norm.running_var.uniform_(0.5 * size**2, 1.5 * size**2)

    norms = [m for m in network.modules() if getattr(m, "running_var", None) is not None]
    hooks = [norm.register_forward_pre_hook(fit_statistics) for norm in norms]
    network(image)
    for hook in hooks:
        hook.remove()


def build(name: str) -> tuple[Any, Any]:
    """The PyTorch module, with the same weights in every process, and an input for it."""
    # Imported late, so that files exported elsewhere can be timed without PyTorch.
    import timm
    import torch
    import torchvision

    architecture = ARCHITECTURES[name]
    create = timm.create_model if architecture.library == "timm" else torchvision.models.get_model
    torch.manual_seed(1)
    network = create(name, **architecture.options).eval()
    image = torch.randn(architecture.shape)
    with torch.no_grad():
        randomise(network, image)
    return network, image


def export(path: Path) -> None:
    import torch

    torch.set_num_threads(1)  # There is a process for each core.
    architecture = ARCHITECTURES[path.stem]
    network, image = build(path.stem)
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        network,
        (image,),
        str(partial),
        dynamo=architecture.dynamo,
        opset_version=18 if architecture.dynamo else 17,
        external_data=False,
        optimize=False,  # It gives GhostNet biases of the wrong size.
        verbose=False,
    )
    partial.replace(path)


def export_all(paths: list[Path]) -> None:
    print(f"exporting {len(paths)} networks to {paths[0].parent}", file=sys.stderr, flush=True)
    workers = min(len(paths), len(os.sched_getaffinity(0)))
    try:
        with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
            list(pool.map(export, paths))
    except ModuleNotFoundError as error:
        sys.exit(f"{error}; run: pip install torch torchvision timm onnxscript")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--only", nargs="+", choices=ARCHITECTURES, default=ARCHITECTURES, metavar="NAME")
    add("--folder", type=Path, default=HERE.parent / "build/exported", help="keeps the ONNX files")
    add("--export-only", action="store_true")
    add("--device", default="cpu")
    args, suite_arguments = parser.parse_known_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    paths = [args.folder / f"{name}.onnx" for name in args.only]
    if missing := [path for path in paths if not path.exists()]:
        export_all(missing)
    if args.export_only:
        return 0
    peers = [] if args.device == "cpu" else ["--peers", "eager", "compiled"]
    flags = [*peers, f"--device={args.device}", *suite_arguments]
    return subprocess.call([sys.executable, HERE / "suite.py", *paths, *flags])


if __name__ == "__main__":
    sys.exit(main())
