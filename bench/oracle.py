"""ONNX Runtime as the judge of outputs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray

Array = NDArray[Any]

TOLERANCE = {"fp32": 1e-4, "fp16": 5e-3}


def open_session(model: Path | bytes, level: str, threads: int = 0, save_as: str = "") -> Any:
    """`level` is a GraphOptimizationLevel without its prefix, such as "ENABLE_ALL"."""
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{level}")
    options.intra_op_num_threads = threads
    options.optimized_model_filepath = save_as
    options.log_severity_level = 3
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"])


def fed_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """Old exporters list the weights among the inputs too."""
    weights = {weight.name for weight in model.graph.initializer}
    return [port for port in model.graph.input if port.name not in weights]


def random_inputs(model: onnx.ModelProto, free_size: int) -> dict[str, Array]:
    """Seeded inputs. A free batch becomes 1, and any other free dimension `free_size`."""
    rng = np.random.default_rng(1)
    feed = {}
    for port in fed_inputs(model):
        tensor = port.type.tensor_type
        shape = [
            dim.dim_value if dim.dim_value > 0 else free_size if axis else 1
            for axis, dim in enumerate(tensor.shape.dim)
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        is_float = dtype.kind == "f"
        values = rng.standard_normal(shape, np.float32) if is_float else rng.integers(0, 256, shape)
        feed[port.name] = values.astype(dtype)
    return feed


def expected_outputs(model: Path | bytes, feed: Mapping[str, Array]) -> list[Array]:
    """With graph optimisations off, so that the answer is that of the model as written."""
    return list(open_session(model, "DISABLE_ALL").run(None, feed))


def relative_error(actual: Array, expected: Array) -> float:
    """‖actual - expected‖ / ‖expected‖. Infinite for a wrong shape or a NaN."""
    if actual.shape != expected.shape:
        return float("inf")
    exact = expected.astype(np.float64)
    error = np.linalg.norm(actual - exact) / (np.linalg.norm(exact) or 1)
    return float(error) if np.isfinite(error) else float("inf")


def worst_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    return max(relative_error(a, e) for a, e in zip(actual, expected, strict=True))
