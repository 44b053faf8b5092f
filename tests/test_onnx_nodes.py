"""The onnx package's node tests: each passes at its own tolerance, or is refused by name."""

import collections
import warnings

import numpy as np
import onnx
import pytest
from batch import OK, UNSUPPORTED, difference, run_all
from onnx.backend.test.case.node import collect_testcases

import oracle

LEAST_PASSING = 1100

# onnx 1.24 corrected these. Before it, their expected values contradict the specification, so
# ONNX Runtime judges them instead, and they do not count as passing.
CORRECTED = {
    "test_maxunpool_export_with_output_shape",
    "test_resize_downsample_scales_linear_align_corners",
    "test_resize_downsample_scales_cubic_align_corners",
}
OUTDATED = CORRECTED if tuple(map(int, onnx.__version__.split(".")[:2])) < (1, 24) else set()


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some cases overflow on purpose
        return collect_testcases(None)


def arrays(values):
    return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]


def plain_inputs(case):
    """Without those that .npy cannot hold, whose models are refused before any input is read."""
    inputs = arrays(case.data_sets[0][0])
    return [v for v in inputs if isinstance(v, np.ndarray | np.generic) and v.dtype.kind in "biuf"]


def onnx_runtime_outputs(case):
    feed = dict(
        zip((port.name for port in case.model.graph.input), plain_inputs(case), strict=True)
    )
    return oracle.expected_outputs(case.model.SerializeToString(), feed)


def judge(case, outcome):
    if outcome.status != OK:
        return ("refused", None) if outcome.status == UNSUPPORTED else ("failed", outcome.message)
    if case.name in OUTDATED:
        fault = difference(outcome.outputs, onnx_runtime_outputs(case), case.rtol, case.atol)
        return "outdated", fault
    expected = arrays(case.data_sets[0][1])
    fault = difference(outcome.outputs, expected, case.rtol, case.atol)
    return ("wrong" if fault else "passed"), fault


def test_node_tests(cases, device, tmp_path):
    outcomes = run_all(tmp_path, [(case.model, plain_inputs(case)) for case in cases], device)
    faults, counts = [], collections.Counter()
    for case, outcome in zip(cases, outcomes, strict=True):
        kind, fault = judge(case, outcome)
        counts[kind] += 1
        if fault:
            faults.append(f"{case.name}: {fault}")

    print(f"onnx {onnx.__version__} on {device}, {len(cases)} node tests: {dict(counts)}")
    assert not faults, "\n".join(faults)
    assert counts["passed"] >= LEAST_PASSING
