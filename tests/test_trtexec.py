"""trtexec's flags, report lines, exit statuses and exports."""

import json
import re
import shutil
import statistics

import numpy as np
import pytest
from conftest import Program
from helpers import noise, save_classifier, save_graph
from onnx.helper import make_node

import oracle

BRIEF = ["--duration=0", "--warmUp=0"]
BANNER = "TensorRT.trtexec [TensorRT v8601] # "


@pytest.fixture
def trtexec(tmp_path):
    """Runs it in a folder that holds model.onnx, and checks the first and last lines."""
    program = Program("trtexec")
    save_classifier(tmp_path / "model.onnx")

    def run(*arguments, status=0):
        result = program(*arguments, status=status, cwd=tmp_path)
        lines, command = result.stdout.splitlines(), " ".join(map(str, [program.path, *arguments]))
        assert lines[0] == f"&&&& RUNNING {BANNER}{command}"
        assert "Fovea" in lines[1]
        assert lines[-1] == f"&&&& {'FAILED' if status else 'PASSED'} {BANNER}{command}"
        return result

    return run


@pytest.fixture
def exported(tmp_path):
    return lambda name: json.loads((tmp_path / name).read_text())


def figure(pattern, text):
    return float(re.search(pattern.replace("#", r"([-+.e\d]+)"), text)[1])


def test_help():
    output = Program("trtexec")("--help").stdout
    assert "--onnx=FILE" in output
    assert "PASSED" not in output


def test_no_arguments_print_the_help_and_pass(trtexec):
    assert "--onnx=FILE" in trtexec().stdout


def test_the_summary_follows_from_the_exported_times(trtexec, exported):
    flags = ["--iterations=25", "--avgRuns=10", "--percentile=80,100", "--exportTimes=t.json"]
    log = trtexec("--onnx=model.onnx", *BRIEF, *flags).stdout
    runs = exported("t.json")
    assert len(runs) == figure("Timing trace has # queries", log) == 25
    assert log.count("Average on 10 runs - GPU latency: ") == 2
    assert re.search(
        r"\n\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] \[I\] === Performance summary ===\n", log
    )

    for line, key in [("] Latency", "latencyMs"), ("] GPU Compute Time", "computeMs")]:
        values = sorted(run[key] for run in runs)
        for name, value in [
            ("min", values[0]),
            ("mean", statistics.mean(values)),
            ("median", statistics.median(values)),
            (r"percentile\(80%\)", values[19]),
            (r"percentile\(100%\)", values[24]),
        ]:
            assert figure(f"{line}:.*{name} = # ms", log) == pytest.approx(value, rel=1e-4)
    for run in runs:
        assert run["latencyMs"] == pytest.approx(run["h2dMs"] + run["computeMs"] + run["d2hMs"])
    walltime = (runs[-1]["endD2hMs"] - runs[0]["startH2dMs"]) / 1e3
    assert figure("Throughput: # qps", log) == pytest.approx(25 / walltime, rel=1e-4)


def test_warm_up_is_not_counted_and_the_duration_is_met(trtexec, exported):
    trtexec("--onnx=model.onnx", "--warmUp=20", "--duration=0.03", "--exportTimes=t.json")
    runs = exported("t.json")
    assert runs[0]["startComputeMs"] >= 20
    assert runs[-1]["endD2hMs"] - runs[0]["startH2dMs"] >= 30


def test_each_stream_runs_the_iterations(trtexec, exported):
    flags = ["--streams=3", "--iterations=4", "--noDataTransfers", "--exportTimes=t.json"]
    trtexec("--onnx=model.onnx", *BRIEF, *flags)
    assert [(run["h2dMs"], run["d2hMs"]) for run in exported("t.json")] == [(0, 0)] * 12


@pytest.mark.parametrize(("dtype", "flag"), [(np.float32, "fp32:chw"), (np.float16, "fp16:chw")])
def test_loaded_inputs_give_the_right_outputs(trtexec, exported, tmp_path, dtype, flag):
    image = noise(1, 3, 16, 16).astype(dtype)
    image.tofile(tmp_path / "x.bin")
    flags = ["--loadInputs='input_0':x.bin", f"--inputIOFormats={flag}", "--dumpProfile"]
    log = trtexec(
        "--onnx=model.onnx", *BRIEF, *flags, "--exportOutput=y.json", "--dumpOutput"
    ).stdout
    (expected,) = oracle.expected_outputs(tmp_path / "model.onnx", {"input_0": np.float32(image)})
    (output,) = exported("y.json")
    assert (output["name"], output["dimensions"]) == ("scores", "1x4")
    dumped = re.search(r"scores: \(1x4\)\n.*\[I\] (.*)", log)[1].split()
    for values in (output["values"], dumped):
        assert oracle.relative_error(np.float32([values]), expected) <= oracle.TOLERANCE["fp32"]


def test_profile_and_layer_exports(trtexec, exported):
    flags = ["--dumpProfile", "--exportProfile=p.json", "--exportLayerInfo=l.json"]
    log = trtexec("--onnx=model.onnx", *BRIEF, *flags).stdout
    (head, *rows), info = exported("p.json"), exported("l.json")
    assert f"=== Profile ({head['count']} iterations ) ===" in log
    assert sum(row["percentage"] for row in rows) == pytest.approx(100)
    assert all(row["timeMs"] == pytest.approx(row["averageMs"] * head["count"]) for row in rows)
    assert [layer["Name"] for layer in info["Layers"]] == [row["name"] for row in rows]
    assert info["Bindings"] == ["input_0", "scores"]


@pytest.mark.parametrize(
    ("flags", "dimensions"),
    [
        ([], "1x1"),
        (["--shapes='in:0':2x3"], "2x3"),
        (["--shapes=in*:2x3"], "2x3"),
        (["--minShapes=in:0:1x2", "--maxShapes=in:0:5x6"], "5x6"),
        (["--minShapes=in:0:1x2", "--optShapes=in:0:3x4", "--maxShapes=in:0:5x6"], "3x4"),
        (["--shapes=in:0:2x2", "--optShapes=in:0:3x4"], "2x2"),
    ],
)
def test_shapes(trtexec, exported, tmp_path, flags, dimensions):
    save_graph(tmp_path / "free.onnx", [make_node("Relu", ["in:0"], ["y"])], {"in:0": "nm"}, "y")
    result = trtexec("--onnx=free.onnx", *BRIEF, *flags, "--exportOutput=y.json")
    assert exported("y.json")[0]["dimensions"] == dimensions
    assert ("overriding shape" in result.stderr) == (not flags)


def test_a_saved_engine_gives_the_same_outputs(trtexec, exported, fovea, tmp_path):
    trtexec("--onnx=model.onnx", *BRIEF, "--fp16", "--saveEngine=x.trt", "--exportOutput=a.json")
    (tmp_path / "model.onnx").unlink()
    assert (
        "Engine loaded in" in trtexec("--loadEngine=x.trt", *BRIEF, "--exportOutput=b.json").stdout
    )
    assert exported("a.json") == exported("b.json")
    assert "Fovea engine" in fovea("inspect", tmp_path / "x.trt").stdout


@pytest.mark.parametrize("contents", [None, b"ptrt" + bytes(64)], ids=["absent", "tensorrt"])
def test_a_jetson_engine_name_leads_to_its_source(trtexec, tmp_path, contents):
    name = "model.onnx.1.1.7103.GPU.FP16.engine"
    if contents:
        (tmp_path / name).write_bytes(contents)
    flags = ["--fp16", "--shapes=image.1:3x1024x2048", "--explicitBatch"]
    warnings = trtexec(f"--loadEngine={name}", *BRIEF, *flags).stderr
    assert "source model, model.onnx" in warnings
    assert "no input 'image.1'" in warnings
    (tmp_path / "model.onnx").unlink()
    assert "Engine set up failed" in trtexec(f"--loadEngine={name}", status=1).stderr


def test_the_cpu_is_announced(trtexec, no_gpu):
    warnings = trtexec("--onnx=model.onnx", "--fp16", "--buildOnly").stderr
    assert "runs on the CPU" in warnings
    assert "runs in FP32" in warnings
    trtexec("--onnx=model.onnx", "--device=0", status=1)


def test_ignored_flags_get_a_notice(trtexec):
    flags = ["--workspace=64", "--sparsity=enable", "--useDLACore=0", "--allowGPUFallback"]
    result = trtexec("--onnx=model.onnx", "--skipInference", *flags)
    for notice in ("--workspace=64 is ignored", "--sparsity=enable is ignored", "DLA"):
        assert notice in result.stderr
    assert "Throughput" not in result.stdout


def test_tuning_goes_to_the_timing_cache(trtexec, tmp_path, cache):
    trtexec("--onnx=model.onnx", "--buildOnly", "--timingCacheFile=timing.cache")
    assert list((tmp_path / "timing.cache").iterdir())
    assert not list(cache.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--frobnicate=3"], "Unknown option: --frobnicate 3"),
        (["stray"], "Unknown option: stray"),
        (["--fp16", "--fp16"], "Unknown option: --fp16"),
        (["--iterations", "5"], "--iterations needs a value"),
        (["--iterations=many"], "got 'many'"),
        (["--percentile=101"], "got '101'"),
        (["--shapes=1x3x16x16"], "got '1x3x16x16'"),
        (["--shapes=input_0:1x4x16x16"], "1x4x16x16"),
        (["--output=scores"], "--output"),
        (["--batch=2"], "--batch"),
        (["--saveEngine=a", "--loadEngine=b"], "load and save"),
        (["--saveEngine=absent/x"], "cannot write absent/x"),
        (["--int8", "--calib=table"], "table"),
        (["--layerPrecisions=conv_0:int8"], "needs --int8"),
        (["--layerPrecisions=conv_0:fp8"], "no fp8"),
        (["--int8", "--layerPrecisions=*:fp16,conv_0:int8"], "exceptions"),
        (["--useDLACore=0"], "--allowGPUFallback"),
        (["--plugins=x.so"], "--plugins=x.so is refused"),
        (["--sparsity=force"], "--sparsity=force is refused"),
        (["--inputIOFormats=fp16:hwc8"], "got 'fp16:hwc8'"),
        (["--loadInputs=data:model.onnx"], "no input 'data'"),
        (["--loadInputs=input_0:model.onnx"], "takes 3072"),
    ],
)
def test_failures(trtexec, flags, message):
    assert message in trtexec("--onnx=model.onnx", *flags, status=1).stderr


def test_int8_without_scales_is_only_for_timing(trtexec, fovea, tmp_path):
    result = trtexec("--onnx=model.onnx", "--int8", "--saveEngine=timed.fovea", *BRIEF)
    assert "+INT8" in result.stdout
    assert "results mean nothing" in result.stderr
    assert "results mean nothing" in trtexec("--loadEngine=timed.fovea", *BRIEF).stderr
    assert "only for timing" in fovea("verify", tmp_path / "timed.fovea", status=1).stderr
    assert "INT8\n" not in trtexec("--onnx=model.onnx", "--best", *BRIEF).stdout


@pytest.mark.parametrize("flag", ["--int8", "--best"])
def test_int8_from_a_calibration_cache(trtexec, fovea, tmp_path, flag):
    (tmp_path / "table").write_text("TRT-8601-EntropyCalibration2\nrelu_1: 3d810204\n")
    result = trtexec("--onnx=model.onnx", flag, "--calib=table", "--saveEngine=x.fovea", *BRIEF)
    assert "+INT8" in result.stdout
    assert "mean nothing" not in result.stderr
    assert (
        "IntegerConv" in fovea("inspect", tmp_path / "x.fovea", "--plan", "--precision=int8").stdout
    )
    fovea("verify", tmp_path / "x.fovea")


def test_a_trained_onnx_model(trtexec, data, tmp_path):
    shutil.copy(data / "models/ultraface-rfb-640/model.onnx", tmp_path / "version-RFB-640.onnx")
    assert "Throughput" in trtexec("--onnx=version-RFB-640.onnx", *BRIEF, "--iterations=1").stdout


def test_a_caffe_detector(trtexec, data, tmp_path):
    source = data / "models/caffe-yuface-ssd/yufacedetectnet-open-v1"
    shutil.copy(f"{source}.prototxt", tmp_path / "deploy.prototxt")
    shutil.copy(f"{source}.caffemodel", tmp_path / "model.caffemodel")
    flags = ["--deploy=deploy.prototxt", "--model=model.caffemodel", *BRIEF, "--iterations=1"]
    assert "detection_out: (" in trtexec(*flags, "--output=detection_out", "--dumpOutput").stdout
    assert "at least one output" in trtexec(*flags, status=1).stderr
    assert "detection_out" in trtexec(*flags, "--output=prob", status=1).stderr
    trtexec("--loadEngine=model.caffemodel.1.1.GPU.FP32.engine", "--buildOnly")


def test_a_prototxt_alone_and_an_implicit_batch(trtexec, exported, tmp_path):
    (tmp_path / "net.prototxt").write_text("""
        input: "data" input_shape { dim: 10 dim: 3 dim: 8 dim: 8 }
        layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc"
                inner_product_param { num_output: 5 } }""")
    flags = ["--deploy=net.prototxt", "--output=fc", *BRIEF, "--batch=4"]
    result = trtexec(*flags, "--exportOutput=y.json")
    assert "random" in result.stderr
    assert figure("Timing trace has # queries", result.stdout) == 40
    assert exported("y.json")[0]["dimensions"] == "4x5"
    assert "--maxBatch" in trtexec(*flags, "--maxBatch=2", status=1).stderr


def test_uff_inputs_in_either_order(trtexec, exported, fovea, data, tmp_path):
    model = data / "models/uff-person-cnn/gender_recog.uff"
    output = json.loads(fovea("inspect", model, "--json").stdout)["outputs"][0]["name"]
    image = noise(100, 200, 3) / 4
    image.tofile(tmp_path / "hwc.bin")
    image.transpose(2, 0, 1).tofile(tmp_path / "chw.bin")
    results = []
    for order, *flags in [
        ("chw", "--uffInput=conv2d_input,3,100,200"),
        ("hwc", "--uffInput=conv2d_input,100,200,3", "--uffNHWC"),
    ]:
        flags += [f"--loadInputs=conv2d_input:{order}.bin", "--exportOutput=y.json"]
        trtexec(f"--uff={model}", f"--output={output}", *BRIEF, "--iterations=1", *flags)
        results.append(np.float32(exported("y.json")[0]["values"]))
    assert oracle.relative_error(*results) <= oracle.TOLERANCE["fp32"]
