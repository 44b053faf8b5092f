"""The zoo, against an HTTPS server on loopback. Nothing here reaches another host."""

import contextlib
import hashlib
import http.server
import json
import resource
import ssl
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import on_a_terminal
from task_helpers import result, save_constant_model, save_photo


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if self.path in server.redirects:
            self.send_response(302)
            self.send_header("Location", server.redirects[self.path])
            self.end_headers()
        elif self.path in server.files:
            body = server.files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(body[: len(body) // 2])
                server.is_halfway.set()
                server.may_finish.wait()
                if not server.hangs_up:
                    self.wfile.write(body[len(body) // 2 :])
        else:
            self.send_error(404)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(certificate=None):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
    server.files, server.redirects, server.requests, server.hangs_up = {}, {}, [], False
    server.is_halfway, server.may_finish = threading.Event(), threading.Event()
    server.may_finish.set()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.may_finish.set()
        server.shutdown()
        server.server_close()


def make_certificate(path, address):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{address}"]
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return path


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "server.pem", "127.0.0.1")


class Zoo:
    """A list of one model, `pets`, and the server that has it."""

    def __init__(self, folder, server):
        self.path, self.server, self.photo = folder / "zoo.json", server, folder / "photo.png"
        save_photo(self.photo)
        self.file = {"name": "net.onnx", "url": f"{server.url}/net.onnx"}
        self.entry = {"name": "pets", "licence": "MIT", "default": True, "files": [self.file]}
        self.entry["description"] = {"task": "classify", "labels": ["cat", "dog"]}
        self.publish([0.2, 0.8])

    def publish(self, scores):
        outputs = {"y": np.array([scores], np.float32)}
        padding = {"padding": "x" * 100_000}
        model = save_constant_model(self.path.with_name("source.onnx"), outputs, metadata=padding)
        self.body = self.server.files["/net.onnx"] = model.read_bytes()
        self.change(sha256=hashlib.sha256(self.body).hexdigest(), bytes=len(self.body))

    def change(self, **keys):
        self.file.update(keys)
        self.path.write_text(json.dumps({"version": 1, "models": [self.entry]}))


@pytest.fixture
def zoo(curl, tmp_path, monkeypatch, certificate):
    with serving(certificate) as server:
        monkeypatch.setenv("FOVEA_ZOO", str(tmp_path / "zoo.json"))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setenv("no_proxy", "*")
        yield Zoo(tmp_path, server)


def listed(fovea):
    return [json.loads(line) for line in fovea("zoo", "list", "--json").stdout.splitlines()]


def best(fovea, zoo, name="pets", **options):
    return result(fovea, "classify", name, zoo.photo, **options)["classes"][0]["label"]


def kept(cache):
    return sorted(path.name for path in cache.glob("zoo/*/*") if path.name != ".lock")


def refusal(fovea, cache, **options):
    message = fovea("zoo", "pull", "pets", status=1, **options).stderr
    assert kept(cache) == []
    return message


def test_a_name_is_downloaded_once_and_described(fovea, zoo, cache):
    assert not listed(fovea)[0]["cached"]
    assert zoo.server.requests == []
    assert best(fovea, zoo) == best(fovea, zoo, "Pets") == "dog"
    assert json.loads(fovea("inspect", "pets", "--json").stdout)["format"].startswith("ONNX")
    assert zoo.server.requests == ["/net.onnx"]
    assert kept(cache) == ["net.fovea.json", "net.onnx"]
    assert "MIT, default, cached" in fovea("zoo", "list").stdout


def test_pull_takes_the_defaults_and_mends_a_damaged_file(fovea, zoo):
    path = Path(fovea("zoo", "pull").stdout.strip())
    path.write_bytes(bytes(len(zoo.body)))
    fovea("zoo", "pull", "pets")
    assert path.read_bytes() == zoo.body


def test_a_changed_entry_takes_effect(fovea, zoo):
    assert best(fovea, zoo) == "dog"
    zoo.entry["description"]["labels"] = ["kitten", "puppy"]
    zoo.change()
    assert (best(fovea, zoo), len(zoo.server.requests)) == ("puppy", 1)
    zoo.publish([0.9, 0.1])
    assert best(fovea, zoo) == "kitten"


def test_a_file_comes_before_a_name(fovea, zoo, tmp_path):
    save_constant_model(tmp_path / "pets", {"y": np.array([[0.9, 0.1]], np.float32)})
    assert best(fovea, zoo, cwd=tmp_path) == "class 0"
    assert zoo.server.requests == []


def test_an_unknown_name_fetches_nothing(fovea, zoo):
    assert "'pest' is neither a file nor" in fovea("inspect", "pest", status=1).stderr
    assert "'pest'" in fovea("zoo", "pull", "pets", "pest", status=1).stderr
    assert "'push'" in fovea("zoo", "push", status=2).stderr
    assert zoo.server.requests == []


def test_progress_shows_on_a_terminal(fovea, zoo):
    assert "net.onnx: 100% of 0.1 MB" in on_a_terminal(fovea, "zoo", "pull", "pets")


def test_other_bytes_are_refused(fovea, zoo, cache):
    other = zoo.server.files["/net.onnx"] = zoo.body[::-1]
    message = refusal(fovea, cache)
    assert hashlib.sha256(other).hexdigest() in message
    assert zoo.file["sha256"] in message
    zoo.server.files["/net.onnx"] = zoo.body * 2
    assert f"more than the expected {len(zoo.body)} bytes" in refusal(fovea, cache)


def test_failed_transfers_leave_nothing(fovea, zoo, cache):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "cannot write" in refusal(fovea, cache, preexec_fn=limit_files)
    zoo.server.hangs_up = True
    assert "cannot fetch" in refusal(fovea, cache)
    zoo.server.files.clear()
    assert "404" in refusal(fovea, cache)
    zoo.server.redirects["/net.onnx"] = ""
    assert "answered 302" in refusal(fovea, cache)


def test_an_untrusted_certificate_is_refused(fovea, zoo, cache, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate" in refusal(fovea, cache)
    assert zoo.server.requests == []


def test_a_certificate_for_another_host_is_refused(fovea, zoo, cache, tmp_path, monkeypatch):
    certificate = make_certificate(tmp_path / "other.pem", "127.0.0.2")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with serving(certificate) as server:
        zoo.change(url=f"{server.url}/net.onnx")
        assert "subject name" in refusal(fovea, cache)
        assert server.requests == []


def test_redirects_are_followed_only_to_https(fovea, zoo, cache):
    zoo.change(url=f"{zoo.server.url}/moved")
    with serving() as plain:
        plain.files = zoo.server.files
        zoo.server.redirects["/moved"] = f"{plain.url}/net.onnx"
        assert "cannot fetch" in refusal(fovea, cache)
        assert plain.requests == []
    zoo.server.redirects["/moved"] = "/net.onnx"
    assert best(fovea, zoo) == "dog"


def start_pull(fovea):
    command = [fovea.path, "zoo", "pull", "pets"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_killed_download_leaves_nothing(fovea, zoo, cache):
    zoo.server.may_finish.clear()
    with start_pull(fovea) as process:
        zoo.server.is_halfway.wait(60)
        process.kill()
    assert kept(cache) == []
    zoo.server.may_finish.set()
    assert best(fovea, zoo) == "dog"
    assert kept(cache) == ["net.fovea.json", "net.onnx"]


def test_two_processes_share_one_download(fovea, zoo):
    zoo.server.may_finish.clear()
    with start_pull(fovea) as first:
        zoo.server.is_halfway.wait(60)
        with start_pull(fovea) as second:
            notice = second.stderr.readline()
            zoo.server.may_finish.set()
            assert (first.wait(), second.wait()) == (0, 0)
    assert "waiting for another download" in notice
    assert zoo.server.requests == ["/net.onnx"]


@pytest.mark.parametrize(
    ("key", "value"),
    [("name", "../net.onnx"), ("url", "http://127.0.0.1/x"), ("sha256", "abc"), ("bytes", -5)],
)
def test_a_wrong_entry_is_named(fovea, zoo, key, value):
    zoo.change(**{key: value})
    message = fovea("zoo", "list", status=1).stderr
    assert "zoo.json: model 1: " in message
    assert str(value) in message


def test_a_list_as_people_save_it(fovea, zoo):
    clean = listed(fovea)
    text = json.dumps(json.loads(zoo.path.read_text()), indent=1).replace("\n", "\r\n")
    zoo.path.write_bytes(text.encode("utf-8-sig"))
    assert listed(fovea) == clean
    zoo.path.write_text('{\n"version": 1,\n}')
    assert "zoo.json:3:" in fovea("zoo", "list", status=1).stderr


@pytest.fixture
def built_in(fovea, monkeypatch):
    monkeypatch.delenv("FOVEA_ZOO", raising=False)
    return {entry["name"]: entry for entry in listed(fovea)}


def test_the_built_in_defaults(built_in):
    tasks = [entry["description"]["task"] for entry in built_in.values() if entry.get("default")]
    assert tasks == ["classify", "detect", "segment"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "folder", "photo", "key", "label"),
    [
        ("ultraface", "ultraface-rfb-640", "portrait.jpg", "detections", "face"),
        ("yunet", "yunet-n", "portrait.jpg", "detections", "face"),
        ("yolox-nano", "yolox-nano", "dog.jpg", "detections", "dog"),
        ("deeplab-v3", "deeplab-v3-voc", "rider.jpg", "classes", "horse"),
        ("bodypix", "bodypix-050", "people.jpg", "poses", "person"),
        ("selfie", "mediapipe-selfie", "portrait.jpg", "foreground", None),
    ],
)
def test_built_in_entries_run(fovea, data, built_in, name, folder, photo, key, label):
    """From a copy that is put in the cache beforehand, so nothing is fetched."""
    entry, body = built_in[name], (data / "models" / folder / "model.onnx").read_bytes()
    (file,) = entry["files"]
    assert (file["sha256"], file["bytes"]) == (hashlib.sha256(body).hexdigest(), len(body))
    path = Path(entry["path"])
    path.parent.mkdir(parents=True)
    path.write_bytes(body)
    found = result(fovea, entry["description"]["task"], name, data / "images" / photo)[key]
    assert label in [finding["label"] for finding in found] if label else 0.2 < found < 0.8
