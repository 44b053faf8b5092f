"""The onnx package's node tests: each passes at its own tolerance, or is refused by name."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from batch import OK, UNSUPPORTED, difference, run_all

LEAST_PASSING = 1100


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


def test_node_tests(cases, device, tmp_path):
    outcomes = run_all(tmp_path, [(case.model, plain_inputs(case)) for case in cases], device)
    faults, passed = [], 0
    for case, outcome in zip(cases, outcomes, strict=True):
        if outcome.status == UNSUPPORTED:
            continue
        fault = outcome.message
        if outcome.status == OK:
            fault = difference(outcome.outputs, arrays(case.data_sets[0][1]), case.rtol, case.atol)
        if fault is None:
            passed += 1
        else:
            faults.append(f"{case.name}: {fault}")

    print(f"onnx {onnx.__version__} on {device}: {passed} of {len(cases)} node tests pass")
    assert not faults, "\n".join(faults)
    assert passed >= LEAST_PASSING
