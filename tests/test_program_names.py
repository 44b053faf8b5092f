"""Built-in names, models.json and downloads, from a server on loopback."""

import hashlib
import io
import json
import re
import tarfile
from pathlib import Path

import jetson_maths as maths
import pytest
from conftest import BUILD, ROOT
from program_helpers import call, classes, save_scores
from test_zoo import make_certificate, serving

pytestmark = pytest.mark.usefixtures("pixels")

SECTIONS = json.loads((ROOT / "apps/compat/layer/networks.json").read_text())


def write_manifest(section="classification", **entry):
    Path("networks").mkdir(exist_ok=True)
    entry = {"alias": ["Animals"], "dir": "Pets", "model": "net.onnx"} | entry
    Path("networks/models.json").write_text(json.dumps({section: {"pets": entry}}))


@pytest.fixture
def server(curl, tmp_path_factory, monkeypatch):
    """It has the folder Pets at /pets.tar.gz, and the manifest says so."""
    folder = tmp_path_factory.mktemp("Pets")
    save_scores(folder / "net.onnx", [0.2, 0.8])
    (folder / "names.txt").write_text("cat\ndog\n")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(folder, "Pets")
    certificate = make_certificate(folder / "server.pem", "127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("no_proxy", "*")
    with serving(certificate) as server:
        server.files["/pets.tar.gz"] = packed.getvalue()
        write_manifest(url=f"{server.url}/pets.tar.gz", tar="pets.tar.gz", labels="names.txt")
        yield server


def test_a_missing_network_is_downloaded_once(server):
    for name in ("pets", "ANIMALS"):
        assert classes(call("imagenet", f"--network={name}", "in.png"))[0][1] == "dog"
    assert server.requests == ["/pets.tar.gz"]
    assert sorted(path.name for path in Path("networks").iterdir()) == ["Pets", "models.json"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("untrusted", "certificate"),
        ("plain", "(?i)protocol"),
        ("absent", "404"),
        ("hangs up", "cannot fetch"),
        ("cut", "not a whole tar"),
        ("page", "not a whole tar"),
        ("other hash", "SHA-256"),
        ("other folder", "holds no folder"),
    ],
)
def test_a_failed_download_fails_and_leaves_nothing(server, monkeypatch, fault, cause):
    url, whole = f"{server.url}/pets.tar.gz", server.files["/pets.tar.gz"]
    server.hangs_up = fault == "hangs up"
    server.files["/pets.tar.gz"] = {"cut": whole[:-40], "page": b"<html>" * 200}.get(fault, whole)
    if fault == "untrusted":
        monkeypatch.delenv("SSL_CERT_FILE")
    changes = {
        "plain": {"url": url.replace("https", "http")},
        "absent": {"url": f"{url}.old"},
        "other hash": {"sha256": hashlib.sha256().hexdigest()},
        "other folder": {"dir": "Cats"},
    }
    write_manifest(**{"url": url} | changes.get(fault, {}))
    assert re.search(cause, call("imagenet", "--network=pets", "in.png", status=1))
    assert [path.name for path in Path("networks").iterdir()] == ["models.json"]


def test_with_no_url_the_printed_command_works(server, monkeypatch):
    write_manifest(cmd="touch made")
    printed = call("imagenet", "--network=pets", "in.png", status=1)
    assert "networks/Pets" in printed and not Path("made").exists()

    body = server.files["/net.onnx"] = save_scores(Path("net.onnx"), [0.2, 0.8]).read_bytes()
    file = {"name": "net.onnx", "url": f"{server.url}/net.onnx", "bytes": len(body)}
    file["sha256"] = hashlib.sha256(body).hexdigest()
    entry = {"name": "resnet-50", "licence": "MIT", "files": [file]}
    entry["description"] = {"task": "classify", "labels": ["cat", "dog"]}
    Path("zoo.json").write_text(json.dumps({"version": 1, "models": [entry]}))
    monkeypatch.setenv("FOVEA_ZOO", "zoo.json")
    monkeypatch.setenv("PATH", str(BUILD), prepend=":")
    command = f"imagenet in.png {printed.splitlines()[-1]}"
    assert classes(call("/bin/sh", "-c", command))[0][1] == "dog"


@pytest.mark.parametrize("program", ["imagenet", "detectnet", "segnet", "posenet", "backgroundnet"])
def test_the_suggested_models_are_in_the_zoo(fovea, program):
    (name,) = re.findall(
        r"fovea zoo pull ([\w-]+)", call(program, "--network=unheard-of", "in.png", status=1)
    )
    fovea("zoo", "list", name)


def test_a_manifest_names_both_of_a_posenets_tensors():
    maths.save_arm_finder(Path("networks/Pets"))
    write_manifest(
        "pose", model="arm.onnx", topology="arm.json", output={"paf": "paf", "cmap": "cmap"}
    )
    assert "detected 1 arm(s)" in call("posenet", "--network=pets", "in.png")
    assert "neither a file nor" in call("imagenet", "--network=pets", "in.png", status=1)
    Path("networks/models.json").write_text('{\n"pose": }')
    assert "models.json:2" in call("posenet", "--network=pets", "in.png", status=1)


def test_built_in_names_ignore_case_and_the_flags_for_files():
    folder = Path("networks/ResNet18-Tagging-VOC")
    folder.mkdir(parents=True)
    save_scores(folder / "resnet18.onnx", [0.9, 0.1])
    (folder / "labels.txt").write_text("boat\nbus\n")
    for name in ("resnet18-tagging-voc", "ResNet_18_Tagging"):
        flags = f"--network={name}", "--labels=in.png", "--input-blob=other"
        assert classes(call("imagenet", *flags, "in.png"))[0][1] == "boat"


def test_a_tensorrt_engine_needs_its_source():
    folder = Path("networks/dashcamnet_pruned_v1.0.3")
    folder.mkdir(parents=True)
    (folder / "resnet18_dashcamnet_pruned.etlt.engine").write_bytes(b"ptrt" + bytes(100))
    assert "a TensorRT engine" in call("detectnet", "--network=dashcamnet", "in.png", status=1)
    maths.save_ssd(folder / "resnet18_dashcamnet_pruned.onnx")
    assert "objects detected" in call("detectnet", "--network=dashcamnet", "in.png")


def test_the_manual_gives_each_name_a_state():
    manual = (ROOT / "docs/jetson-inference.md").read_text()
    rows = re.findall(r"^\|.*\| (?:tried|untried|unavailable)\b.*", manual, re.M)
    listed = set(re.findall(r"`([\w-]+)`", "".join(rows)))
    assert {name for section in SECTIONS.values() for name in section} <= listed
