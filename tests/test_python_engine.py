"""fovea.Model and fovea.Engine on the host."""

import gc
import logging
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import noise, save_classifier, save_graph
from onnx import helper
from task_helpers import save_model

import fovea
import oracle

CPU = {"device": "cpu", "threads": 1, "tune": "off"}


@pytest.fixture
def model(tmp_path):
    """Of a and b, each any number of rows of 3: a - b, and the size of a."""
    nodes = [helper.make_node("Sub", ["a", "b"], ["gap"]), helper.make_node("Abs", ["a"], ["size"])]
    inputs = {"a": ["rows", 3], "b": ["rows", 3]}
    return save_graph(tmp_path / "gap.onnx", nodes, inputs, ["gap", "size"])


@pytest.fixture
def engine(model):
    return fovea.Engine(model, **CPU)


def assert_subtracts(engine, rows=2):
    a = noise(rows, 3)
    np.testing.assert_array_equal(engine(a, 3 * a)[0], a - 3 * a)


def test_a_network_matches_onnx_runtime(tmp_path, device):
    path, x = save_classifier(tmp_path / "net.onnx"), noise(1, 3, 16, 16)
    engine = fovea.Engine(path, device=device, precision="fp32")
    assert (engine.device.startswith(device), engine.precision) == (True, "fp32")
    expected = oracle.expected_outputs(path, {engine.inputs[0].name: x})
    assert oracle.worst_error(engine(x), expected) <= oracle.TOLERANCE["fp32"]


def test_ports_are_as_declared(engine):
    assert engine.inputs == (("a", np.float32, (None, 3)), ("b", np.float32, (None, 3)))
    assert [(port.name, port.shape) for port in engine.outputs] == [("gap", None), ("size", None)]
    assert "gap.onnx: [<a: float32, ?x3>" in repr(engine.model)
    assert repr(engine) == "<fovea.Engine gap.onnx, fp32 on cpu>"


def test_inputs_and_outputs_go_by_place_or_name(engine):
    a, b = noise(2, 3), np.ones((2, 3), np.float32)
    for outputs in engine(a, b), engine(a, b=b), engine(b=b, a=a):
        gap, size = outputs
        np.testing.assert_array_equal(gap, a - b)
        assert outputs["size"] is size
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(outputs))["size"], size)
    with pytest.raises(KeyError, match="only gap, size"):
        outputs["sum"]
    with pytest.raises(fovea.ShapeError, match=r"left to name are \['b'\]"):
        engine(a, a=a)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def unaligned(array):
    return np.frombuffer(b"x" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "view",
    [np.asfortranarray, np.flip, lambda a: np.broadcast_to(a[0], a.shape), unaligned, memoryview],
)
def test_any_strides_are_followed(engine, view):
    a = view(noise(4, 3))
    np.testing.assert_array_equal(engine(a, np.zeros((4, 3), np.float32))[0], a)


@pytest.mark.parametrize("dtype", "?bBhHiIlLqQefd")
def test_every_type_comes_through(tmp_path, dtype):
    nodes = [helper.make_node("Transpose", ["x"], ["y"])]
    path = save_model(tmp_path / "turn.onnx", nodes, (2, 3), {"y": dtype}, dtype=dtype)
    x = np.arange(6).reshape(2, 3).astype(dtype)
    np.testing.assert_array_equal(fovea.Engine(path, **CPU)(x)[0], x.T, strict=True)


def test_dlpack_alone_will_do(engine):
    a = noise(4, 3)
    np.testing.assert_array_equal(engine(OnlyDlpack(a), a / 2)[0], a / 2)


def test_a_subclass_sees_each_call_once(model):
    class Doubling(fovea.Engine):
        def __call__(self, a, b):
            return super().__call__(np.flip(2 * a), b=b)

    a = noise(4, 3)
    np.testing.assert_array_equal(Doubling(model, **CPU)(a, 0 * a)[0], np.flip(2 * a))


def test_an_output_may_be_the_next_input(engine):
    a = gap = size = np.ones((4096, 3), np.float32)
    for _ in range(6):
        gap, size = engine(gap, a)
    assert (gap == -5).all() and (size == 4).all()


def test_an_empty_batch(engine):
    assert engine(noise(0, 3), noise(0, 3))["gap"].shape == (0, 3)


def test_outputs_outlive_later_runs_and_the_engine(model):
    engine, a = fovea.Engine(model, **CPU), noise(2, 3)
    gap, _ = engine(a, -a)
    assert_subtracts(engine, rows=2)
    assert_subtracts(engine, rows=100_000)
    engine.close()
    del engine
    gc.collect()
    gap += 1
    np.testing.assert_array_equal(gap, 2 * a + 1)


def test_views_of_large_outputs_stay_good_and_dropped_ones_are_reused(engine):
    a = noise(5000, 3)
    views = [engine(a, i * a)[0][::7] for i in range(8)]
    assert len({engine(a, a)[0].ctypes.data for _ in range(20)}) == 1
    engine.close()
    for i, view in enumerate(views):
        np.testing.assert_array_equal(view, (a - i * a)[::7])


def test_large_outputs_whose_shapes_depend_on_data_are_each_the_callers(tmp_path):
    nodes = [
        helper.make_node("NonZero", ["x"], ["at"]),
        helper.make_node("Identity", ["at"], ["same"]),
    ]
    path = save_model(tmp_path / "find.onnx", nodes, (3000,), {"at": "l", "same": "l"})
    engine, xs = fovea.Engine(path, **CPU), [np.float32(np.arange(3000) % n) for n in (2, 3, 4)]
    for x, (at, same) in zip(xs, [engine(x) for x in xs], strict=True):
        at += 1
        np.testing.assert_array_equal([at - 1, same], [np.nonzero(x)] * 2)


@pytest.mark.parametrize(
    ("a", "kind", "words"),
    [
        (np.zeros((2, 3)), fovea.ShapeError, "must be float32, but is float64"),
        (np.zeros((2, 3), ">f4"), fovea.ShapeError, "no arrays of >f4"),
        (np.zeros((2, 3), np.complex64), fovea.ShapeError, "no arrays of complex64"),
        (np.zeros((2, 3), object), fovea.ShapeError, "no arrays of object"),
        (noise(2, 4), fovea.ShapeError, "2x4"),
        (noise(*[1] * 9), fovea.ShapeError, "9 axes"),
        (np.float32(1), fovea.ShapeError, "input a"),
        (None, TypeError, "got NoneType"),
        ("a.npy", TypeError, "got str"),
        ({"a": 1}, TypeError, "got dict"),
    ],
)
def test_a_wrong_input_raises_and_spoils_nothing(engine, a, kind, words):
    with pytest.raises(kind, match=words):
        engine(a, noise(2, 3))
    assert_subtracts(engine)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_wrong_number_of_inputs(engine, count):
    with pytest.raises(ValueError, match=f"has 2 inputs, but got {count}"):
        engine(*[noise(2, 3)] * count)


def test_a_gpu_array_is_kept_from_the_cpu(engine):
    class Remote:
        def __init__(self):
            self.__cuda_array_interface__ = {"shape": (2, 3), "typestr": "<f4", "data": (8, False)}

    with pytest.raises(fovea.DeviceError, match="lies on a GPU, but the model runs on cpu"):
        engine(Remote(), noise(2, 3))


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"device": "tpu"}, fovea.ArgumentError, "tpu"),
        ({"device": "cuda:99"}, fovea.DeviceError, "(?i)cuda"),
        ({"device": "cpu\0"}, ValueError, "null byte"),
        ({"device": "cpu", "precision": "fp16"}, NotImplementedError, "(?i)fp16"),
        ({"precision": 16}, fovea.ArgumentError, "one of auto, fp32, fp16, int8, not 16"),
        ({"device": "cpu", "threads": -1}, fovea.ArgumentError, "-1 threads"),
        ({"threads": 2**40}, OverflowError, "integer"),
        ({"device": "cpu", "fp32_layers": "nowhere"}, fovea.ArgumentError, '"nowhere"'),
        ({"device": "cpu", "float_layers": ["nowhere"]}, fovea.ArgumentError, '"nowhere"'),
        ({"threads": "2"}, TypeError, "integer"),
    ],
)
def test_a_wrong_option(model, options, kind, words):
    with pytest.raises(kind, match=words):
        fovea.Engine(model, **options)


def test_a_wrong_model(tmp_path, model):
    with pytest.raises(OSError, match=r"missing\.onnx.*No such file") as caught:
        fovea.Engine(tmp_path / "missing.onnx")
    assert type(pickle.loads(pickle.dumps(caught.value))) is fovea.FileError
    with pytest.raises(fovea.FormatError):
        fovea.Engine(model.read_bytes()[:40])
    with pytest.raises(TypeError, match="not int"):
        fovea.Engine(7)


def test_a_model_may_be_bytes_or_be_cut_short(model):
    assert_subtracts(fovea.Engine(model.read_bytes(), **CPU))
    (size,) = fovea.Engine(fovea.Model(model, outputs="size"), **CPU)(noise(1, 3), noise(1, 3))
    np.testing.assert_array_equal(size, abs(noise(1, 3)))


def test_an_engine_file(engine, tmp_path):
    engine.save(tmp_path / "gap.fovea")
    assert_subtracts(fovea.Engine(tmp_path / "gap.fovea", **CPU))


def test_use_after_close(engine, tmp_path):
    with engine:
        twin = engine.clone()
    engine.close()
    uses = [engine.clone, lambda: engine.device, lambda: engine.save(tmp_path / "x.fovea")]
    for use in (*uses, lambda: assert_subtracts(engine), lambda: pickle.dumps(engine)):
        with pytest.raises(fovea.ArgumentError, match="the engine is closed"):
            use()
    assert repr(engine) == "<fovea.Engine closed>"
    assert_subtracts(twin)


def test_threads_share_an_engine_or_its_clones(engine):
    runners = [engine, engine, engine.clone(), engine.clone()] * 50
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_subtracts, runners, [1000, 2000, 3000, 4000, 5000] * 40))


def test_closing_under_other_threads(engine):
    def run_until_closed(_):
        with pytest.raises(fovea.ArgumentError, match="closed"):
            while True:
                assert_subtracts(engine, 10_000)

    with ThreadPoolExecutor(3) as pool:
        runs = pool.map(run_until_closed, range(3))
        for _ in range(20):
            assert_subtracts(engine, 10_000)
        engine.close()
        list(runs)


def test_messages_go_to_logging(model, caplog, capfd):
    with caplog.at_level(logging.INFO, "fovea"):
        fovea.Engine(model, device="cpu", threads=9999)
    assert any(
        (record.name, record.levelname) == ("fovea", "INFO") and "9999 threads" in record.message
        for record in caplog.records
    )
    assert capfd.readouterr().err == ""
