"""The Ray Data stage: alone, and on a cluster of this machine."""

import io
import os
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
from conftest import ROOT
from helpers import save_classifier
from task_helpers import save_constant_model, save_mirror, save_photo

import fovea

pytestmark = pytest.mark.slow
stages = pytest.importorskip("fovea.ray", reason="needs requirements/ray.txt", exc_type=ImportError)
pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

CPU = {"device": "cpu", "threads": 1, "tune": "off"}
# Ray asks the clouds' metadata addresses where it is, so it gets a network of loopback alone.
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps it to loopback
    # Ray's own limits are too short for a busy machine.
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
}


def png(width=40, height=20):
    return fovea.Image(np.zeros((height, width, 3), np.uint8)).encode()


def rows_of(model, images, **options):
    table = pa.table({"id": range(len(images)), "bytes": pa.array(images, pa.binary())})
    return stages.Stage(model, **options, **CPU)(table).to_pylist()


def test_a_broken_image_becomes_a_row_with_an_error(tmp_path):
    scores = np.array([[[0.25, 0.75]]], np.float32)
    boxes = np.array([[[0, 0, 0.5, 1]]], np.float32)
    model = save_constant_model(tmp_path / "m.onnx", {"scores": scores, "boxes": boxes})
    rows = rows_of(model, [png()[:50], png(), b"", None, png()], decoder="ssd", labels=["-", "cat"])

    cat = {"class_id": 1, "label": "cat", "score": 0.75, "box": [0, 0, 20, 20], "keypoints": []}
    whole = {"width": 40, "height": 20, "findings": [cat], "map": None, "error": None}
    assert rows[1::3] == [{"id": 1, **whole}, {"id": 4, **whole}]
    assert all(rows[i]["error"] and rows[i]["findings"] is None for i in (0, 2, 3))
    assert rows_of(model, [b"text"], decoder="ssd")[0]["error"]


def test_columns_of_the_same_names_are_replaced(tmp_path):
    stage = stages.Stage(save_classifier(tmp_path / "net.onnx"), **CPU)
    rows = stage(pa.table({"width": ["wide"], "bytes": [png()]}))
    assert rows.schema == stages.COLUMNS and rows["width"].to_pylist() == [40]


def test_an_image_that_the_network_refuses_spares_its_batch(tmp_path):
    model = save_mirror(tmp_path / "m.onnx", (1, 3, "height", "width"))
    rows = rows_of(model, [png(2, 2), png(20_000, 1), png(2, 2)], resize="pad", multiple=1)
    assert [row["error"] is None for row in rows] == [True, False, True]


@pytest.mark.parametrize(("kind", "load"), [("matte", PIL.Image.open), ("depth", np.load)])
def test_maps_are_files(tmp_path, kind, load):
    ramp = np.linspace(0, 1, 24, dtype=np.float32).reshape(1, 1, 4, 6)
    model = save_constant_model(tmp_path / "m.onnx", {"y": ramp})
    (row,) = rows_of(model, [png()], kind=kind)
    expected = fovea.Task(model, kind, **CPU)(png()).map
    np.testing.assert_array_equal(load(io.BytesIO(row["map"])), expected)


def run_on_a_cluster(folder, count, *flags):
    """Of that many photos and two broken ones, each must give one row, as one process would."""
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a network namespace and iproute2")
    model = save_classifier(folder / "net.onnx", gain=8)
    (folder / "photos").mkdir()
    photos = [folder / f"photos/{i}.{('png', 'JPG')[i % 2]}" for i in range(count)]
    for i, photo in enumerate(photos):
        save_photo(photo, 20 + i % 7, 16, seed=i)
    broken = {folder / "photos/cut.png": png()[:50], folder / "photos/empty.jpg": b""}
    for path, body in (broken | {folder / "photos/notes.txt": b"no image"}).items():
        path.write_bytes(body)

    job = [*ISOLATED, sys.executable, ROOT / "tests/ray_job.py", folder, *flags]
    done = subprocess.run(
        job, env=os.environ | RAY_SETTINGS, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr

    rows = parquet.read_table(folder / "found").to_pylist()
    assert sorted(row["path"] for row in rows) == sorted(map(str, [*photos, *broken]))
    task = fovea.Task(model, **CPU)
    for row in rows:
        assert bool(row["error"]) == (row["path"] in map(str, broken))
        if not row["error"]:
            found = {each["class_id"]: each["score"] for each in row["findings"]}
            alone = {each.class_id: each.score for each in task(row["path"])}
            assert found == pytest.approx(alone, abs=1e-5)
    return rows


def test_one_actor_writes_parquet(tmp_path):
    assert len(run_on_a_cluster(tmp_path, 4)) == 6


def test_a_thousand_images_each_once_with_a_worker_killed(tmp_path):
    rows = run_on_a_cluster(tmp_path, 1000, "--kill")
    notes = [line.split() for line in (tmp_path / "notes.txt").read_text().splitlines()]
    engines = [pid for pid, words in notes if words == "engine"]
    batches = [int(words) for _, words in notes if words != "engine"]
    assert (tmp_path / "killed").exists() and sum(batches) > len(rows)
    assert len(engines) == len(set(engines)) and np.median(batches) == 16
