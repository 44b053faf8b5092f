"""The networks of jetson_inference against NumPy, on the GPU if there is one."""

import gc
import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jetson_maths as maths
import numpy as np
import pytest
from conftest import has_gpu
from PIL import Image
from task_helpers import softmax

import jetson_inference as inference
from jetson_utils import cudaAllocMapped, cudaFromNumpy, cudaImage, cudaMalloc, cudaMemcpy

EXACT = {"precision": "FP32"}
SSD_BLOBS = {"input_blob": "input_0", "output_cvg": "scores", "output_bbox": "boxes"}
BLOBS = {"input_blob": "input_0", "output_blob": "output_0"}


def photo(seed=0, width=160, height=96):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def rows(detections):
    return np.reshape([(each.ClassID, each.Confidence, *each.ROI) for each in detections], (-1, 6))


def assert_detections(found, expected):
    assert len(expected) >= 3
    np.testing.assert_allclose(found, expected, atol=1e-3)


def assert_close(image, expected):
    """A store to 8 bits truncates, so the last bit of a float can cost a level."""
    assert np.abs(np.asarray(image, float) - expected.astype(np.uint8)).max() <= 1


@pytest.fixture
def ssd(tmp_path):
    (tmp_path / "labels.txt").write_text("BACKGROUND\nperson\nhat\n")
    return maths.save_ssd(tmp_path / "ssd-mobilenet.onnx")


@pytest.fixture
def detector(ssd):
    return inference.detectNet(model=ssd, labels=ssd.parent / "labels.txt", **SSD_BLOBS, **EXACT)


def test_imagenet(tmp_path, capfd):
    model, labels = maths.save_classifier(tmp_path / "net.onnx"), tmp_path / "labels.txt"
    labels.write_text("".join(f"n0000000{i} kind {i}\n" for i in range(5)))
    net = inference.imageNet("googlenet", model=str(model), labels=str(labels), **BLOBS, **EXACT)
    (scores,) = maths.run(model, photo(), **maths.IMAGENET)
    ranked = [(i, pytest.approx(scores[i], abs=1e-5)) for i in np.argsort(-scores)]
    image = cudaFromNumpy(photo())

    assert net.Classify(image) == ranked[0] and net.Classify(image, topK=2) == ranked[:2]
    assert net.Classify(image, topK=0) == ranked[: (scores >= 0.01).sum()]
    bare = cudaFromNumpy(np.dstack([photo(), photo()[..., 0]]).ravel().astype(float))
    assert net.Classify(bare, 160, 96) == net.Classify(image, 1, 1) == ranked[0]

    assert net.GetNumClasses() == 5 and net.GetClassSynset(2) == "n00000002"
    assert net.GetClassDesc(2) == net.GetClassLabel(2) == "kind 2"
    with pytest.raises(Exception, match="class 5"):
        net.GetClassDesc(5)
    assert (net.GetNetworkName(), net.GetModelType()) == ("net.onnx", "ONNX")
    assert (net.GetModelPath(), net.GetPrecision()) == (str(model), "FP32")
    assert net.GetNetworkFPS() == 1000 / net.GetNetworkTime()
    net.PrintProfilerTimes()
    assert f"[TRT]    Timing Report {model}" in capfd.readouterr().out

    net.SetSmoothing(4)
    net.SetThreshold(0)
    net.Classify(image)
    (later,) = maths.run(model, photo(1), **maths.IMAGENET)
    smoothed = dict(net.Classify(cudaFromNumpy(photo(1)), topK=0))
    assert smoothed == pytest.approx(dict(enumerate(0.75 * scores + 0.25 * later)), abs=1e-5)
    net.SetThreshold(1)
    assert (net.Classify(image), net.Classify(image, topK=3)) == ((-1, 0), [])
    assert (net.GetThreshold(), net.GetSmoothing(), net.GetClassDesc(-1)) == (1, 4, "none")


def test_actionnet(tmp_path):
    shape = (1, 3, 2, 6, 8)
    model = maths.save_classifier(tmp_path / "a.onnx", shape, ("input", "output"), "Identity")
    net = inference.actionNet(model=model, **EXACT)
    weights, clip = maths.random_weights(288, 5) / 16, np.zeros(shape[1:])
    assert (net.GetSkipFrames(), net.GetNumClasses(), net.GetClassDesc(1)) == (1, 5, "Class #1")
    for frame in range(6):
        if frame % 2 == 0:
            newest = maths.network_input(photo(frame), 8, 6, (0.43447059, 0.40509804, 0.3774902))
            clip = np.stack([clip[:, 1], newest[0]], 1)
        scores = softmax(clip.ravel() @ weights)
        expected = scores.argmax(), pytest.approx(scores.max(), abs=1e-5)
        assert net.Classify(cudaFromNumpy(photo(frame))) == expected


def test_detectnet_from_argv(ssd):
    import jetson.inference

    argv = [f"--model={ssd}", f"--labels={ssd.parent}/labels.txt", "--input-blob=input_0"]
    argv += ["--output-cvg=scores", "--output-bbox=boxes"]
    net = jetson.inference.detectNet(argv=argv, threshold=0.5, **EXACT)
    image = jetson.utils.cudaFromNumpy(photo())
    assert_detections(rows(net.Detect(image)), maths.ssd_detections(ssd, photo()))
    assert not np.array_equal(image, photo()) and net.GetClassDesc(1) == "person"

    assert inference.detectNet("unknown", argv, 0.9).GetThreshold() == 0.5
    assert inference.detectNet(model=ssd, threshold=0).GetThreshold() == 0
    net = inference.detectNet(argv=[*argv, "--device=CPU"], device="DLA_0")
    assert net.GetDevice() == "cpu"


def test_a_model_is_any_kind_of_path(ssd):
    (entry,) = (each for each in os.scandir(ssd.parent) if each.name == ssd.name)
    for path in (entry, bytes(ssd)):
        assert inference.detectNet(model=path).GetModelPath() == str(ssd)


def test_an_argument_that_argv_replaces_is_named(ssd, capfd):
    inference.detectNet("ssd-mobilenet-v2", [f"--model={ssd}"], 0.5)
    inference.detectNet(model=ssd, threshold=0.3, labels="")
    assert "ignores" not in capfd.readouterr().out
    inference.detectNet(argv=[f"--model={ssd}"], threshold=0.3, labels="names.txt")
    printed = capfd.readouterr().out
    assert "ignores threshold=0.3" in printed and "add --labels=names.txt" in printed
    with pytest.raises(Exception, match="absent"):
        inference.detectNet(ssd, ["script.py", "--model=absent.onnx"])
    assert f"ignores network={ssd}" in capfd.readouterr().out


def test_detectnet_settings(ssd, detector):
    detector.SetConfidenceThreshold(0.25)
    detector.SetClusteringThreshold(0.5)
    image = cudaFromNumpy(photo())
    found = detector.Detect(image, overlay="none")
    assert_detections(rows(found), maths.ssd_detections(ssd, photo(), 0.25, 0.5))
    assert np.array_equal(image, photo())
    assert (detector.GetThreshold(), detector.GetClusteringThreshold()) == (0.25, 0.5)


def test_detect_takes_a_list(ssd, detector):
    photos = [photo(), photo(1, 90, 130), photo(2)]
    hidden = cudaMalloc(width=160, height=96, format="rgb8")
    cudaMemcpy(hidden, cudaFromNumpy(photos[2]))
    images = [cudaFromNumpy(photos[0]), cudaFromNumpy(photos[1].astype(float)), hidden]
    for found, pixels in zip(detector.Detect(images), photos, strict=True):
        assert_detections(rows(found), maths.ssd_detections(ssd, pixels))
    assert detector.Detect([]) == []


def test_threads_share_a_network(ssd, detector):
    def detect(seed):
        return rows(detector.Detect(cudaFromNumpy(photo(seed))))

    expected = [maths.ssd_detections(ssd, photo(seed)) for seed in range(3)]
    with ThreadPoolExecutor(4) as pool:
        for i, found in enumerate(pool.map(detect, [0, 1, 2] * 4)):
            assert_detections(found, expected[i % 3])


def test_overlay_of_a_scripts_own_detections(detector):
    boxes = [inference.detectNet.Detection(1, 0.9, 10, 20, 50.9, 40)]
    image, output = cudaFromNumpy(photo()), cudaImage(160, 96)
    detector.SetOverlayAlpha(200)
    detector.Overlay(image, boxes, overlay="box", output=output)
    expected = photo()
    expected[20:40, 10:50] = maths.blend(expected[20:40, 10:50], (0, 128, 0, 200))
    assert np.array_equal(output, expected) and np.array_equal(image, photo())

    astray = inference.detectNet.Detection(1, float("nan"), 1e30, float("nan"), 2e30, -5)
    detector.Overlay(image, [astray], overlay="box,labels,conf")
    assert np.array_equal(image, photo())


def test_detection():
    found = inference.detectNet.Detection(classID=1, confidence=0.75, right=4, bottom=2)
    found.Left, found.Top = 1, 0.5
    assert (found.ROI, found.Center, found.Area) == ((1, 0.5, 4, 2), (2.5, 1.25), 4.5)
    assert found.Contains(4, 0.5) and not found.Contains(4.1, 1) and found in {found}
    assert str(found) == repr(pickle.loads(pickle.dumps(found)))
    assert str(found).split("\n   -- ") == [
        "<detectNet.Detection object>",
        *("Confidence: 0.75", "ClassID: 1", "Left:    1", "Top:     0.5", "Right:   4"),
        *("Bottom:  2", "Width:   3", "Height:  1.5", "Area:    4.5", "Center:  (2.5, 1.25)"),
    ]
    found.Instance = 7
    assert "ClassID: 1\n   -- TrackID: 7\n   -- TrackStatus: -1\n" in str(found)
    with pytest.raises(AttributeError):
        found.Width = 1
    with pytest.raises(TypeError):
        found.Left = "left"


def test_tracking_parameters_may_come_before_the_tracker(detector):
    assert detector.GetTrackerType() is None and not detector.IsTrackingEnabled()
    detector.SetTrackingParams(minFrames=1)
    detector.SetTrackingEnabled(True)
    assert detector.GetTrackerType() == "IOU"
    parameters = {"minFrames": 1, "dropFrames": 15, "overlapThreshold": 0.5}
    assert detector.GetTrackingParams() == parameters
    first, _, third = (detector.Detect(cudaFromNumpy(photo())) for _ in range(3))
    assert not first and [each.TrackID for each in third] == list(range(len(third))) != []


@pytest.mark.parametrize("filter", ["point", "linear"])
def test_segnet(tmp_path, filter):
    model, colors = maths.save_map(tmp_path / "fcn.onnx", 4), maths.save_classes(tmp_path, 4)
    files = {"labels": tmp_path / "classes.txt", "colors": tmp_path / "colors.txt"}
    net = inference.segNet(model=model, **files, **EXACT)
    ids, picture = cudaImage(8, 6, "gray8"), cudaImage(100, 50)
    with pytest.raises(Exception, match="Process"):
        net.Overlay(picture)
    assert net.GetGridSize() == (8, 6) and net.GetClassColor(2) == tuple(colors[2])
    net.SetOverlayAlpha(90)
    colors[:, 3] = net.GetOverlayAlpha()

    for options, ignored in (({}, 0), ({"ignore_class": "CLASS 2"}, 2)):
        net.Process(cudaFromNumpy(photo(), timestamp=3), **options)
        gc.collect()
        grid = maths.class_grid(model, photo(), ignored)
        net.Mask(ids)
        assert np.array_equal(ids, grid[..., None]) and ids.timestamp == 3
        painted = maths.stretch(colors[grid], 100, 50, filter)
        net.Mask(picture, filter_mode=filter)
        assert_close(picture, painted[..., :3])
        net.Overlay(picture, filter_mode=filter)
        assert_close(picture, maths.blend(maths.stretch(photo(), 100, 50, "point"), painted))


def test_segnet_keeps_a_files_alpha_unless_told_not_to(tmp_path):
    (tmp_path / "colors.txt").write_text("1 2 3\n4 5 6 40\n")
    model = maths.save_map(tmp_path / "fcn.onnx", 2)
    net = inference.segNet(model=model, colors=tmp_path / "colors.txt")
    for options, alphas in (({}, [90, 40]), ({"explicit_exempt": False}, [90, 90])):
        net.SetOverlayAlpha(90, **options)
        assert [net.GetClassColor(i)[3] for i in range(2)] == alphas


def test_segnet_in_the_2019_form(tmp_path):
    import jetson.utils

    model, colors = maths.save_map(tmp_path / "fcn.onnx", 4), maths.save_classes(tmp_path, 4)
    Image.fromarray(photo()).save(tmp_path / "in.png")
    files = [f"--labels={tmp_path}/classes.txt", f"--colors={tmp_path}/colors.txt"]
    net = inference.segNet("", [f"--model={model}", *files], **EXACT)
    image, width, height = jetson.utils.loadImageRGBA(str(tmp_path / "in.png"))
    output = cudaAllocMapped(width * height * 16)
    painted = maths.stretch(colors[maths.class_grid(model, photo(), 0)], width, height)
    net.Process(image, width, height, "void")
    for draw, expected in ((net.Overlay, maths.blend(photo(), painted)), (net.Mask, painted)):
        draw(output, width, height, "linear")
        jetson.utils.saveImageRGBA(str(tmp_path / "out.png"), output, width, height)
        assert_close(Image.open(tmp_path / "out.png").convert("RGB"), expected[..., :3])


def test_posenet(tmp_path):
    net = inference.poseNet(argv=maths.save_arm_finder(tmp_path))
    image = cudaImage(160, 96)
    (pose,) = net.Process(image)
    points = [(each.ID, each.x, each.y) for each in pose.Keypoints]
    np.testing.assert_allclose(points, [(0, 25, 27), (1, 85, 27), (2, 135, 27)], atol=1e-3)
    assert pose.Links == [(0, 1), (1, 2)] and pytest.approx((25, 27, 135, 27)) == pose.ROI
    assert image[27, 55] == image[30, 85] == (0, 255, 0) and image[30, 55] == (0, 0, 0)
    assert str(pose).startswith("<poseNet.ObjectPose object>\n   -- ID:        0\n   -- Left: ")
    assert "Keypoint object>\n   -- ID:  1 (elbow)\n   -- x:   85\n" in str(pose.Keypoints)

    assert pose.FindKeypoint("wrist") == pose.FindKeypoint(2) == net.FindKeypointID("wrist") == 2
    assert pose.FindLink("wrist", "elbow") == pose.FindLink(1, 2) == 1
    assert pose.FindLink(0, 2) == pose.FindKeypoint("knee") == -1
    assert (net.GetNumKeypoints(), net.GetKeypointName(1)) == (3, "elbow")

    blank, output = cudaImage(160, 96), cudaImage(160, 96)
    net.Overlay(blank, [pose], output=output)
    assert np.array_equal(output, image)
    net.SetKeypointAlpha(0, keypoint=1)
    net.Overlay(blank, [pose], "keypoints")
    assert [blank[27, x][1] for x in (25, 55, 85)] == [255, 0, 0]
    pose.Links.append((0, 3))
    with pytest.raises(IndexError):
        net.Overlay(blank, [pose])


def test_the_depth_field_follows_each_run_and_outlives_its_network(tmp_path):
    model = maths.save_map(tmp_path / "depth.onnx", 1)
    net = inference.depthNet(str(model), **EXACT)
    field, output = np.asarray(net.GetDepthField()), cudaImage(8, 6)
    assert field.shape == (net.GetDepthFieldHeight(), net.GetDepthFieldWidth(), 1) == (6, 8, 1)
    net.Process(cudaFromNumpy(photo(1)))
    net.Process(cudaFromNumpy(photo()), output, "turbo", "point")
    del net
    gc.collect()
    (depths,) = maths.run(model, photo())
    np.testing.assert_allclose(field[..., 0], depths[0], atol=1e-5)
    assert output[int(depths.argmax())] == (122, 4, 2)


@pytest.mark.parametrize("mask_alpha", [True, False])
def test_backgroundnet(tmp_path, mask_alpha):
    model = maths.save_map(tmp_path / "u2net.onnx", 1, last="Sigmoid")
    net = inference.backgroundNet(model=model, **EXACT)
    pixels = np.dstack([photo(), photo(1)[..., 0]])
    image = cudaFromNumpy(pixels)
    net.Process(image, mask_alpha=mask_alpha)
    weights = maths.stretch(maths.run(model, photo(), **maths.IMAGENET)[0][0], 160, 96)
    assert_close(image, pixels * np.dstack([weights] * 3 + [weights**mask_alpha]))
    with pytest.raises(TypeError, match="must agree"):
        net.Process(image, cudaImage(160, 96, "rgb8"))


@pytest.mark.parametrize("name", [name for name in inference.__all__[1:] if name != "tensorNet"])
def test_usage_and_failure_to_load(name):
    network = getattr(inference, name)
    assert "--network" in network.Usage() and "--precision" in network.Usage()
    with pytest.raises(Exception, match=f"-- {name} failed to load network.*absent") as caught:
        network("absent.onnx")
    assert caught.type is Exception


def test_bad_input(ssd, detector):
    image = cudaFromNumpy(photo())
    for call, message in (
        (lambda: detector.Detect(photo()), "cudaFromNumpy"),
        (lambda: detector.Detect([image, None]), "NoneType"),
        (lambda: detector.Detect(cudaAllocMapped(64)), "cannot be 0x0"),
        (lambda: detector.Detect(cudaAllocMapped(64), 4, 4), "64 bytes cannot hold"),
        (lambda: detector.Overlay(image, ["box"]), "Detection"),
        (lambda: detector.Overlay(image, [], output=cudaImage(4, 4)), "4x4"),
        (lambda: detector.SetOverlayAlpha(256), "256"),
        (lambda: detector.SetLineWidth(0), "line-width"),
        (lambda: detector.GetClassDesc(-1), "class -1"),
        (lambda: pickle.dumps(detector), "each worker"),
        (lambda: inference.detectNet(model=ssd, precision="FP7"), "FP7"),
        (lambda: inference.detectNet(model=ssd, device="DLA_0", allowGPUFallback=False), "DLA"),
    ):
        with pytest.raises(Exception, match=message):
            call()
    assert_detections(rows(detector.Detect(image)), maths.ssd_detections(ssd, photo()))


WORKERS = """
import json, multiprocessing, sys
import jetson_inference, jetson_utils

def work(device):
    net = jetson_inference.detectNet(
        model="ssd-mobilenet.onnx", precision="FP32", device=device, allowGPUFallback=True)
    return net.GetDevice(), net.Detect(jetson_utils.loadImage("in.png"))

if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(3, maxtasksperchild=1) as pool:
        results = pool.map(work, ["GPU", "DLA_0", "DLA_1"], 1)
    with open("results.json", "w") as file:
        json.dump([(place, [(d.ClassID, d.Confidence, *d.ROI) for d in found])
                   for place, found in results], file)
"""


def run_script(folder, source, *arguments):
    (folder / "script.py").write_text(source)
    command = [sys.executable, "script.py", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True, timeout=120)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_on_the_gpu_and_both_dlas(tmp_path, ssd, method):
    Image.fromarray(photo()).save(tmp_path / "in.png")
    log = run_script(tmp_path, WORKERS, method)
    place = "cuda:0" if has_gpu() else "cpu"
    assert "DLA_0" in log and "DLA_1" in log and log.count(place) >= 3
    results = json.loads((tmp_path / "results.json").read_text())
    assert [each[0] for each in results] == [place] * 3
    for _, found in results:
        assert_detections(found, maths.ssd_detections(ssd, photo()))


def test_a_network_that_a_fork_inherits_raises(tmp_path, ssd):
    source = """
import os, jetson_inference, jetson_utils
net = jetson_inference.detectNet(model="ssd-mobilenet.onnx")
for is_child in (False, True):
    if is_child and os.fork():
        assert os.wait()[1] == 0
    try:
        print("found", len(net.Detect(jetson_utils.cudaImage(8, 8))), flush=True)
    except Exception as problem:
        print(problem)
"""
    printed = run_script(tmp_path, source)
    assert printed.count("make one in each worker") == 1 and printed.count("found ") == 2


@pytest.mark.parametrize("made", ["nothing", "image", "network"])
def test_a_worker_forked_after_the_parent_made(tmp_path, made):
    source = """
import multiprocessing, sys, jetson_inference, jetson_utils
def load():
    return jetson_inference.imageNet(model="net.onnx", precision="FP32")
def work():
    net = load()
    print("result", net.GetDevice(), *net.Classify(image or jetson_utils.loadImage("in.png")))
image = jetson_utils.loadImage("in.png") if sys.argv[1] == "image" else None
kept = load() if sys.argv[1] == "network" else None
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
sys.exit(worker.exitcode)
"""
    model = maths.save_classifier(tmp_path / "net.onnx")
    Image.fromarray(photo()).save(tmp_path / "in.png")
    printed = run_script(tmp_path, source, made)
    device, best, confidence = printed.split("result")[1].split()
    (scores,) = maths.run(model, photo(), **maths.IMAGENET)
    assert int(best) == scores.argmax()
    assert float(confidence) == pytest.approx(scores.max(), abs=1e-5)
    assert device == ("cuda:0" if has_gpu() and made == "nothing" else "cpu")
    assert ("use spawn" in printed) == (has_gpu() and made != "nothing")
