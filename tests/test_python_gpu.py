"""Arrays that stay on the GPU. PyTorch, CuPy and JAX are tried where they are installed."""

import gc
import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import BUILD, ROOT
from helpers import noise, save_classifier

import fovea

SHAPE = (1, 3, 16, 16)
# Holds up a stream for about 0.1 s, so that work that is not ordered after it comes first.
STALL_CYCLES = 200_000_000


def call_as_a_cuda_program(folder):
    command = [sys.executable, ROOT / "tests/cuda_caller.py", folder]
    environment = os.environ | {"PYTHONPATH": f"{ROOT / 'bench'}:{os.environ['PYTHONPATH']}"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_the_array_interface(gpu, tmp_path):
    call_as_a_cuda_program(tmp_path)


@pytest.mark.slow
def test_the_array_interface_under_the_emulator(tmp_path, monkeypatch):
    """The emulator does a stream's work only when it is waited for. A pass is no pass on a GPU."""
    if not (BUILD / "emulator/libcuda.so.1").exists():
        pytest.skip("the emulator needs CUDA 12.4, gcc 12 and x86-64")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "emulator"))
    call_as_a_cuda_program(tmp_path)


@pytest.fixture
def torch(gpu):
    return pytest.importorskip("torch")


@pytest.fixture
def model(tmp_path):
    return save_classifier(tmp_path / "net.onnx", SHAPE)


@pytest.fixture
def engine(gpu, model):
    return fovea.Engine(model, device="cuda", tune="off")


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_tensor_goes_in_and_out_with_no_copy_to_the_host(torch, model, precision, monkeypatch):
    monkeypatch.setenv("TEARDOWN_CUPTI", "0")  # as PyTorch does when it uses CUDA graphs itself
    engine = fovea.Engine(model, device="cuda", precision=precision, tune="off")
    x = noise(*SHAPE)
    tensor = torch.from_numpy(x).cuda()

    def copies(given):
        engine(given)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            engine(given)
        return {event.name.split()[1] for event in profile.events() if "Memcpy " in event.name}

    assert {"HtoD", "DtoH"} <= copies(x)
    assert copies(tensor) == {"DtoD"}
    (y,) = engine(tensor)
    assert isinstance(y, torch.Tensor) and y.device == tensor.device
    np.testing.assert_array_equal(y.cpu().numpy(), engine(x)[0])


@pytest.mark.parametrize("on_default_stream", [True, False])
def test_a_run_waits_for_the_callers_stream(torch, engine, model, on_default_stream):
    task = fovea.Task(model, device="cuda", tune="off")
    ones, white = np.ones(SHAPE, np.float32), np.full((20, 20, 3), 255, np.uint8)
    scores, classes = engine(ones)[0], list(task(white))
    assert (engine(0 * ones)[0] != scores).any() and list(task(0 * white)) != classes

    x, image = torch.zeros(SHAPE).cuda(), torch.zeros(white.shape, dtype=torch.uint8).cuda()
    for tensor in x, image:
        tensor.fill_(0)  # loading a kernel would wait for the stream
    engine(x), task(image)
    with torch.cuda.stream(None if on_default_stream else torch.cuda.Stream()):
        torch.cuda._sleep(STALL_CYCLES)
        np.testing.assert_array_equal(engine(x.fill_(1))[0].cpu(), scores)
        torch.cuda._sleep(STALL_CYCLES)
        assert list(task(image.fill_(255))) == classes
        image.fill_(0)
        torch.cuda.synchronize()
        torch.cuda._sleep(STALL_CYCLES)
        assert list(task([image.fill_(255)])[0]) == classes  # a list goes through DLPack


def test_an_output_is_not_reused_while_a_stream_has_yet_to_read_it(torch, engine):
    x = torch.from_numpy(noise(*SHAPE)).cuda()
    other, (y,) = -x, engine(x)
    expected, late = y.cpu(), torch.zeros_like(y)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(STALL_CYCLES)
        late.copy_(y)
    address = y.data_ptr()
    del y
    assert engine(other)[0].data_ptr() == address
    torch.cuda.synchronize()
    assert torch.equal(late.cpu(), expected)


def test_tensors_outlive_later_runs_and_the_engine(torch, engine):
    inputs = [gain * noise(*SHAPE) for gain in (1, 2, 3)]
    expected = [engine(x)[0] for x in inputs]
    outputs = [engine(torch.from_numpy(x).cuda())[0] for x in inputs]
    engine.close()
    gc.collect()
    np.testing.assert_array_equal(torch.stack(outputs).cpu(), expected)


def test_python_ends_while_tensors_live(torch, model):
    script = (
        "import sys, torch, fovea\n"
        "engine = fovea.Engine(sys.argv[1], device='cuda', tune='off')\n"
        f"kept = [engine(torch.zeros({SHAPE}, device='cuda')) for _ in range(3)]\n"
        "kept.append(kept)"
    )
    subprocess.run([sys.executable, "-c", script, model], check=True, timeout=300)


def test_wrong_tensors(torch, engine, model):
    x = torch.zeros(SHAPE).cuda()
    with pytest.raises(fovea.ShapeError, match="must be contiguous"):
        engine(x.contiguous(memory_format=torch.channels_last))
    with pytest.raises(fovea.ShapeError, match="type 4 with 16 bits"):
        engine(x.bfloat16())
    with pytest.raises(fovea.DeviceError, match="lies on cuda:0, but the model runs on cpu"):
        fovea.Engine(model, device="cpu")(x)
    assert isinstance(engine(x.cpu())[0], np.ndarray)


@pytest.mark.parametrize("name", ["cupy", "jax.numpy"])
def test_outputs_are_of_the_inputs_library(engine, monkeypatch, name):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    x = pytest.importorskip(name).asarray(noise(*SHAPE))
    (y,) = engine(x)
    assert type(y) is type(x)
    np.testing.assert_array_equal(y.tolist(), engine(noise(*SHAPE))[0])
