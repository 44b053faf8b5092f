"""Checks GPU arrays with the driver alone, real or emulated.    usage: cuda_caller.py FOLDER"""

import ctypes
import gc
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import noise, save_classifier, save_graph
from onnx import helper

import fovea
import oracle
import workloads

driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    assert (
        getattr(driver, name)(*(ctypes.c_void_p(a) if type(a) is int else a for a in arguments))
        == 0
    )


def create(name, *arguments):
    made = ctypes.c_void_p()
    call(name, ctypes.byref(made), *arguments)
    return made.value


call("cuInit", 0)
call("cuCtxPushCurrent_v2", create("cuDevicePrimaryCtxRetain", 0))
STREAM = create("cuStreamCreate", 1)


class Upload:
    """An array whose elements are still on their way, on STREAM."""

    def __init__(self, array, **changes):
        address, pinned = (
            create("cuMemAlloc_v2", array.nbytes),
            create("cuMemHostAlloc", array.nbytes, 0),
        )
        ctypes.memmove(pinned, array.tobytes(), array.nbytes)
        call("cuMemcpyHtoDAsync_v2", address, pinned, array.nbytes, STREAM)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": array.shape,
            "typestr": array.dtype.str,
            "data": (address, False),
            "stream": STREAM,
            **changes,
        }


def download(array):
    interface = array.__cuda_array_interface__
    copy = np.empty(interface["shape"], interface["typestr"])
    call("cuMemcpyDtoHAsync_v2", copy.ctypes.data, interface["data"][0], copy.nbytes, STREAM)
    call("cuStreamSynchronize", STREAM)
    return copy


OPTIONS = {"device": "cuda", "precision": "fp32", "tune": "off"}
folder = Path(sys.argv[1])
path = save_classifier(folder / "net.onnx")
inputs = [gain * noise(1, 3, 16, 16) for gain in (1, 2, 3)]

with fovea.Engine(path, **OPTIONS) as engine:
    expected = [engine(x)[0] for x in inputs]
    outputs = [engine(Upload(x))[0] for x in inputs]
    with pytest.raises(fovea.ShapeError, match="must be contiguous"):
        engine(Upload(inputs[0], strides=(3072, 4, 192, 12)))
    with pytest.raises(fovea.ShapeError, match="must be float32, but is float16"):
        engine(Upload(inputs[0].astype(np.float16)))
    if os.fork() == 0:
        with pytest.raises(fovea.DeviceError, match="does not survive a fork"):
            engine(inputs[0])
        os._exit(0)
    assert os.wait()[1] == 0
gc.collect()
np.testing.assert_array_equal([download(output) for output in outputs], expected)

# An output becomes an input through DLPack.
negate = [helper.make_node("Neg", ["x"], ["y"])]
negator = fovea.Engine(save_graph(folder / "neg.onnx", negate, {"x": (1, 4)}, ["y"]), **OPTIONS)
np.testing.assert_array_equal(download(negator(outputs[0])[0]), -expected[0])

# After a calm first run, the device alone must see that FP16 overflows.
net = workloads.Net((1, 8, 5, 7))
peak = net.conv(workloads.INPUT, 8, 1, act=None, gain=1000)
onnx.save(net.model([net.conv(peak, 3, 1, act=None)]), folder / "peak.onnx")
exact = fovea.Engine(folder / "peak.onnx", **OPTIONS)
rounding = fovea.Engine(folder / "peak.onnx", **OPTIONS | {"precision": "fp16"})
x = noise(1, 8, 5, 7)
for last_pixel in 1, 10_000:
    x[..., -1, -1] = last_pixel
    assert oracle.worst_error([download(rounding(Upload(x))[0])], exact(x)) < 5e-3
assert abs(exact(x)[0]).max() > np.finfo(np.float16).max

task = fovea.Task(path, **OPTIONS)
pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
window = Upload(pixels, shape=(20, 25, 3), strides=pixels.strides)
on_gpu = task([Upload(pixels), window, fovea.Image(Upload(pixels), "bgr")])
assert [list(found) for found in on_gpu] == [
    list(found) for found in task([pixels, pixels[:, :25], pixels[..., ::-1]])
]
assert on_gpu[0].draw(pixels).size == on_gpu[0].image.size == (30, 20)
with pytest.raises(fovea.ArgumentError, match="lies on a GPU"):
    on_gpu[0].draw()
with pytest.raises(fovea.ShapeError, match="must be contiguous"):
    task(Upload(pixels, strides=(30, 1, 600)))
