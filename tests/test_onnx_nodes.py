"""The onnx package's node tests: each passes at its own tolerance, or is refused by name."""

import collections
import re
import warnings

import numpy as np
import onnx
import pytest
from batch import OK, UNSUPPORTED, difference, run_all
from onnx.backend.test.case.node import collect_testcases

import oracle

LEAST_PASSING = 1100

# These ask for log(1 + 3e-8) with no absolute tolerance, but spell it out as
# Log(ReduceSum(Exp)), which is 0 even in onnx's own evaluator.
SPELT_OUT = r"test_logsoftmax_small_log_probability_.*expanded.*"
# The GPU's kernels round 1 + 3e-8 in LogSoftmax too, and 1 + erf in GELU's far tail.
CANCELLING = r"test_logsoftmax_small_log_probability_float32.*|test_geglu_.*expanded"
# These may miss their own tolerance. They then do not count as passing, and must still be within
# ROUNDING of the expected values.
IMPRECISE = {"cpu": SPELT_OUT, "cuda": f"{SPELT_OUT}|{CANCELLING}"}
ROUNDING = 1e-6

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


def judge(case, outcome, device):
    if outcome.status != OK:
        return ("refused", None) if outcome.status == UNSUPPORTED else ("failed", outcome.message)
    if case.name in OUTDATED:
        fault = difference(outcome.outputs, onnx_runtime_outputs(case), case.rtol, case.atol)
        return "outdated", fault
    expected = arrays(case.data_sets[0][1])
    fault = difference(outcome.outputs, expected, case.rtol, case.atol)
    if fault and re.fullmatch(IMPRECISE[device], case.name):
        return "imprecise", difference(outcome.outputs, expected, case.rtol, ROUNDING)
    return ("wrong" if fault else "passed"), fault


def test_node_tests(cases, device, tmp_path):
    outcomes = run_all(tmp_path, [(case.model, plain_inputs(case)) for case in cases], device)
    faults, counts = [], collections.Counter()
    for case, outcome in zip(cases, outcomes, strict=True):
        kind, fault = judge(case, outcome, device)
        counts[kind] += 1
        if fault:
            faults.append(f"{case.name}: {fault}")

    print(f"onnx {onnx.__version__} on {device}, {len(cases)} node tests: {dict(counts)}")
    assert not faults, "\n".join(faults)
    assert counts["passed"] >= LEAST_PASSING
