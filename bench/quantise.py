"""Quantises an ONNX file, or a network of the suite, with ONNX Runtime's own quantiser.

It is calibrated on noise, so the result measures speed and numerical agreement, never accuracy.
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization

import oracle
import workloads
from oracle import Array

QuantFormat, QuantType = quantization.QuantFormat, quantization.QuantType

FORMS: dict[str, dict[str, Any]] = {
    # What ONNX Runtime runs fastest on x86: uint8 activations and int8 weights.
    "qdq": {"activation_type": QuantType.QUInt8},
    "qoperator": {"activation_type": QuantType.QUInt8, "quant_format": QuantFormat.QOperator},
    # What TensorRT takes: int8 with no zero points, and only products rounded.
    "symmetric": {
        "op_types_to_quantize": ["Conv", "ConvTranspose", "Gemm", "MatMul"],
        "extra_options": {
            "ActivationSymmetric": True,
            "AddQDQPairToWeight": True,
            "DedicatedQDQPair": True,
            "QuantizeBias": False,
            "OpTypesToExcludeOutputQuantization": ["Conv", "ConvTranspose", "Gemm", "MatMul"],
        },
    },
}


class Samples:
    def __init__(self, feeds: Iterator[dict[str, Array]]) -> None:
        self.feeds = feeds

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def quantise(model: onnx.ModelProto, path: Path, form: str = "qdq", **options: Any) -> Path:
    """`options` go to `quantize_static`."""
    samples = Samples(iter([oracle.random_inputs(model, 256)]))
    logging.disable(logging.WARNING)
    try:
        settings = {"per_channel": True} | FORMS[form] | options
        quantization.quantize_static(model, path, samples, **settings)
    finally:
        logging.disable(logging.NOTSET)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", help="of the suite, or an ONNX file")
    parser.add_argument("output", type=Path)
    parser.add_argument("--form", choices=FORMS, default="qdq")
    args = parser.parse_args()
    known = workloads.WORKLOADS.get(args.network)
    model = workloads.generate(*known) if known else onnx.load(args.network)
    quantise(model, args.output, args.form)


if __name__ == "__main__":
    main()
