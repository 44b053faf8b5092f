"""The live page, as HTTP clients and a browser see it."""

import contextlib
import http.client
import io
import itertools
import json
import re
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from browser import Browser
from conftest import BUILD
from PIL import Image
from task_helpers import save_constant_model

TIMEOUT = 120
SIZE = (320, 240)
GROUND = (40, 40, 120)
HTML = "<img src=x onerror=alert(1)><b>&amp;"
DATA_PATHS = ("/status", "/metrics", "/events", "/picture.jpg", "/video.mjpeg", "/pictures")
QUICK = ("--device", "cpu", "--tune", "off", "--threads", 1)


def until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return outcome


def free_port():
    """Below those that the system hands out, so that no connection takes it in the meantime."""
    while True:
        with (
            contextlib.suppress(OSError),
            socket.create_server(("", port := 20000 + secrets.randbelow(12000))),
        ):
            return port


class Page:
    """A running program, and a client of its page."""

    def __init__(self, command, uri, log):
        self.port = free_port()
        self.url, self._log, self.tls = f"http://127.0.0.1:{self.port}/", log, None
        with log.open("w") as file:
            arguments = [*map(str, command), uri.format(self.port)]
            self.process = subprocess.Popen(arguments, stdout=file, stderr=file)

    def log(self):
        return self._log.read_text(errors="replace")

    def is_up(self):
        assert self.process.poll() is None, self.log()
        return "live page is" in self.log()

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        # The page is up a moment before the program catches signals.
        assert self.process.wait(TIMEOUT) in (0, -signal.SIGINT), self.log()

    def ask(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        if self.tls:
            connection.connect()
            connection.sock = self.tls.wrap_socket(connection.sock, server_hostname="localhost")
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, headers={"Connection": "close"} | headers)
        return connection.getresponse()

    def code(self, *arguments, **headers):
        with self.ask(*arguments, **headers) as response:
            return response.status

    def read(self, path):
        with self.ask(path) as response:
            assert response.status == 200, response.read()
            return response.read()

    def status(self):
        return json.loads(self.read("/status"))

    def frames(self, stream=0):
        streams = self.status()["streams"]
        return streams[stream]["frames"] if stream < len(streams) else 0


def events(response):
    """Pairs of a name and its data."""
    name = "message"
    for line in map(bytes.decode, response):
        if line.startswith("event: "):
            name = line.split()[1]
        elif line.startswith("data:"):
            yield name, json.loads(line[5:].strip() or "null")
            name = "message"


def save_detector(folder, scores, labels):
    """A model that finds the same boxes in any photo: one for each score, in a grid."""
    side = int(np.ceil(np.sqrt(len(scores))))
    corners = np.array(list(itertools.product(range(side), repeat=2)))[: len(scores)]
    boxes = np.hstack([corners + 0.2, corners + 0.8]) / side
    table = np.zeros((len(scores), len(labels) + 1))
    table[range(len(scores)), 1 + np.arange(len(scores)) % len(labels)] = scores
    table[:, 0] = 1 - table.sum(1)
    folder.mkdir()
    (folder / "labels.txt").write_text("\n".join(["BACKGROUND", *labels]))
    outputs = {"boxes": np.float32([boxes]), "scores": np.float32([table])}
    return save_constant_model(folder / "model.onnx", outputs)


@pytest.fixture
def model(tmp_path):
    return save_detector(tmp_path / "model", [0.9, 0.6, 0.3], ["cat", HTML])


@pytest.fixture
def photo(tmp_path):
    path = tmp_path / f'{HTML}\\".png'
    Image.new("RGB", SIZE, GROUND).save(path)
    return path


@pytest.fixture
def launch(microhttpd, tmp_path):
    pages = []

    def start(*command, uri="http://:{}"):
        pages.append(Page(command, uri, tmp_path / f"log{len(pages)}"))
        until(pages[-1].is_up)
        return pages[-1]

    yield start
    try:
        for page in pages:
            page.stop()
    finally:
        for page in pages:
            page.process.kill()


@pytest.fixture
def serve(fovea, launch, model, photo):
    def start(*flags, photo=photo, rate=50, **options):
        endless = ("--loop=-1", "--input-rate", rate)
        return launch(fovea.path, "detect", model, photo, *QUICK, *endless, *flags, "-o", **options)

    return start


@pytest.fixture
def camera():
    """The URI of a camera that is away."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"rtsp://admin:hunter2@127.0.0.1:{deaf.getsockname()[1]}/door?password=hunter2"


def is_drawn_on(picture):
    differences = np.abs(np.asarray(picture, int) - GROUND).max(axis=2)
    return differences.max() > 100 and np.median(differences) < 5


def test_events_give_every_frame_in_order_up_to_the_end(serve, tmp_path):
    page = serve("-o", tmp_path / "all.jsonl")
    with page.ask("/events") as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        feed = events(response)
        received = list(itertools.islice(feed, 5))
        page.stop()
        received += feed
    written = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert received.pop() == ("end", None)
    assert received == [("message", line) for line in written[-len(received) :]]


def test_pictures_are_annotated_and_can_be_small(serve):
    page = serve()
    until(page.frames)
    whole = Image.open(io.BytesIO(page.read("/picture.jpg")))
    assert whole.size == SIZE and is_drawn_on(whole)
    assert Image.open(io.BytesIO(page.read("/picture.jpg?width=100"))).size == (160, 120)

    with page.ask("/video.mjpeg?stream=0") as response:
        lengths = (int(line.split()[1]) for line in response if line.startswith(b"Content-Length"))
        for length in itertools.islice(lengths, 10):
            assert response.readline() == b"\r\n"
            assert is_drawn_on(Image.open(io.BytesIO(response.read(length))))


def test_the_threshold_can_be_changed(serve):
    page = serve()
    until(page.frames)
    assert page.code("/threshold?value=0.25", "PUT") == 200
    with page.ask("/events") as response:
        assert any(
            len(data["detections"]) == 3 for _, data in itertools.islice(events(response), 99)
        )
    for wrong in ("?value=2", "?value=nan", "?value=high", "?value=", ""):
        assert page.code(f"/threshold{wrong}", "PUT") == 400
    assert page.code("/threshold?value=0.7") == page.code("/threshold?value=0.7", "POST") == 405
    assert page.status()["threshold"] == 0.25


def test_wrong_requests_are_told_why(serve):
    page = serve()
    until(page.frames)
    for path, code, reason in [
        ("/picture.jpg?stream=1", 404, "no stream 1"),
        ("/video.mjpeg?stream=999999", 404, "no stream 999999"),
        ("/picture.jpg?stream=-1", 400, "got '-1'"),
        ("/picture.jpg?width=%3Cb%3E%25n", 400, "got '<b>%n'"),
        ("/pictures?after=99999999999999999999", 400, "after needs"),
        ("/../labels.txt", 404, "nothing here"),
    ]:
        with page.ask(path) as response:
            assert (response.status, response.headers.get_content_type()) == (code, "text/plain")
            assert reason in response.read().decode()
    assert page.code("/pictures?streams=" + "1" * 1000) == page.code("/events", "HEAD") == 200
    until(lambda: page.status()["feeds"] == 0)


def test_metrics_and_a_camera_with_a_password(serve, photo, camera):
    page = serve(camera)
    until(page.frames)
    until(lambda: page.status()["streams"][1]["state"] == "away")
    text = page.read("/metrics").decode()
    assert "hunter2" not in text + page.read("/status").decode() + page.log()

    sample = r'(fovea_\w+)(?:\{stream="(\d)",source=("(?:[^"\\]|\\[\\"n])*")\})? ([-+.e\d]+)'
    rows = [re.fullmatch(sample, line) for line in text.splitlines() if not line.startswith("#")]
    assert {row[1] for row in rows} == set(re.findall(r"# TYPE (\w+) (?:gauge|counter)", text))
    assert {json.loads(row[3]) for row in rows if row[2] == "0"} == {str(photo)}
    values = {(row[1], row[2]): float(row[4]) for row in rows}
    assert (values["fovea_stream_up", "0"], values["fovea_stream_up", "1"]) == (1, 0)
    assert values["fovea_frames_total", "0"] > values["fovea_frames_total", "1"] == 0
    assert values["fovea_infer_seconds", "0"] > 0
    assert values["fovea_threshold", None] == 0.5


def test_other_sites_are_refused(serve):
    page = serve()
    until(page.frames)
    requests = [(path, "GET") for path in DATA_PATHS] + [("/threshold?value=0.1", "PUT")]
    for request, headers in itertools.product(
        requests,
        [
            {"Host": f"other.test:{page.port}"},
            {"Host": "localhost.other.test"},
            {"Host": "127.0.0.1.other.test"},
            {"Origin": "http://other.test"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "cross-site"},
            {"Sec_Fetch_Site": "same-site"},
        ],
    ):
        assert page.code(*request, **headers) == 403
    assert page.status()["threshold"] == 0.5

    assert page.code("/", Sec_Fetch_Site="cross-site") == 200  # a link
    for tunnel in ("localhost:9000", "[::1]:9000", "127.0.0.1"):
        assert page.code("/status", Host=tunnel, Origin=f"http://{tunnel}") == 200


def test_only_the_loopback_is_served_by_default(serve):
    def addresses(page):
        table = Path("/proc/net/tcp").read_text()
        found = re.findall(rf": (\w+):{page.port:04X} 0+:0000 0A", table)
        return [socket.inet_ntoa(bytes.fromhex(address)[::-1]) for address in found]

    assert addresses(serve()) == ["127.0.0.1"]
    assert addresses(serve(uri="http://@:{}")) == ["0.0.0.0"]


def test_a_page_for_the_network_needs_its_token(serve):
    page = serve("--quiet", uri="webrtc://@:{}/output")
    assert "no WebRTC" in page.log()
    token = until(lambda: re.search(r"#token=([0-9a-f]{32})\n", page.log()))[1]
    for path, wrong in itertools.product(DATA_PATHS, ("", token[:-1], token + "0", "0" * 32)):
        assert page.code(f"{path}?token={wrong}") == page.code(path) == 401
    assert page.code("/threshold?value=0.1", "PUT") == 401
    assert page.code(f"/status?token={token}") == 200
    assert page.code("/metrics", Authorization=f"Bearer {token}", Host="board.lan") == 200
    assert token.encode() not in page.read("/") + page.read("/page.js")


def test_a_chosen_token_stays_out_of_the_log(serve, monkeypatch):
    monkeypatch.setenv("FOVEA_TOKEN", "s3cret+/=")
    page = serve()
    assert page.code("/status") == 401
    assert page.code("/status", Authorization="Bearer s3cret+/=") == 200
    assert "s3cret" not in page.log()


def test_https(serve, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    recipe = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
    files = ("-keyout", key, "-out", certificate)
    subprocess.run(["openssl", *recipe.split(), *files], check=True, capture_output=True)
    page = serve("--ssl-key", key, "--ssl-cert", certificate, uri="https://:{}")
    page.tls = ssl.create_default_context(cafile=certificate)
    until(page.frames)


def test_a_page_that_cannot_open_says_why(fovea, microhttpd, model, photo):
    def refusal(*flags, status=1):
        return fovea("detect", model, photo, *QUICK, "-o", *flags, status=status).stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        uri = f"http://:{taken.getsockname()[1]}"
        assert "in use" in refusal(uri)
    assert "--ssl-key" in refusal(uri.replace("http", "https"), status=2)
    assert "absent.pem" in refusal(uri, "--ssl-key", "absent.pem", "--ssl-cert", photo)
    assert "cannot serve" in refusal(uri, "--ssl-key", photo, "--ssl-cert", photo)
    assert "byte 4 is 0x20" in refusal(uri, "--token", "two words", status=2)


def test_clients_that_stop_reading_hold_up_nothing(serve, tmp_path):
    # A long name makes long lines, which soon fill the sockets' buffers.
    photo = tmp_path.joinpath(*["x" * 250] * 12, "tiny.png")
    photo.parent.mkdir(parents=True)
    Image.new("RGB", (16, 16)).save(photo)
    page = serve(photo=photo, rate=1000)
    until(page.frames)
    with page.ask("/events") as sleeper, page.ask("/video.mjpeg"), page.ask("/events"):
        feed = events(sleeper)
        before = next(feed)[1]
        start, asleep_since = page.frames(), time.monotonic()
        until(lambda: page.frames() > start + 1500)
        assert page.code("/picture.jpg") == 200
        if time.monotonic() - asleep_since > 25:
            pytest.skip("this machine is so busy that the page may have cut the idle client")

        while (event := next(feed))[0] == "message":
            before = event[1]
        assert event[0] == "missed"
        assert round(1000 * (next(feed)[1]["time"] - before["time"])) == event[1] + 1
        page.stop()


def test_feeds_are_limited_and_leave_room_for_the_page(serve):
    page = serve(rate=5)
    with contextlib.ExitStack() as stack:
        assert {stack.enter_context(page.ask("/events")).status for _ in range(32)} == {200}
        assert page.code("/events") == 503
        assert page.status()["feeds"] == 32
    until(lambda: page.code("/events") == 200)


def test_frames_without_a_task(launch, photo):
    page = launch(BUILD / "video-viewer", "--headless", "--loop=-1", photo)
    until(page.frames)
    assert Image.open(io.BytesIO(page.read("/picture.jpg"))).size == SIZE
    assert page.status()["threshold"] is None
    assert page.code("/threshold?value=0.5", "PUT") == 409


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium: scripts/install-packages browser")
    browser = Browser(shutil.which("chromium"), tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()
    assert not browser.complaints


@pytest.mark.slow
def test_the_page_in_a_browser(chromium, serve, photo):
    page = serve()
    chromium.open(page.url)
    until(lambda: chromium.texts(".label") == ["cat", HTML])
    assert chromium.texts("main h2") == [str(photo)]
    assert chromium.evaluate("document.querySelectorAll('main img, main b').length") == 0
    assert chromium.texts(".value") == ["90%", "60%"]
    assert {"Frames/s", "Wait", "Infer", "Draw", "Write"} <= set(chromium.texts("dt"))
    shown = Image.open(io.BytesIO(chromium.screenshot())).convert("RGB").crop((150, 80, 750, 550))
    assert is_drawn_on(shown)

    chromium.click("#threshold input", across=0.75)
    until(lambda: chromium.texts(".label") == ["cat"])
    assert 0.7 < page.status()["threshold"] < 0.8
    page.ask("/threshold?value=0.95", "PUT").close()
    until(lambda: chromium.texts("output, .results") == ["0.95", "Nothing found"])

    loaded = chromium.evaluate("performance.getEntriesByType('resource').map((e) => e.name)")
    assert loaded and all(url.startswith(page.url) for url in loaded)
    page.stop()
    until(lambda: "stopped" in "".join(chromium.texts("#notice")))


@pytest.mark.slow
def test_a_phone_is_asked_for_the_token(chromium, serve, camera):
    page = serve(camera, "--token", "sesame")
    chromium.open(page.url, width=360, height=740)
    for token in ("guess", "sesame"):
        until(lambda: chromium.texts("form h2"))
        chromium.call("Input.insertText", text=token)
        chromium.click("form button")
        until(lambda: chromium.texts(".refusal" if token == "guess" else ".label"))  # noqa: B023
    until(lambda: chromium.texts(".state") == ["Running", "Connecting"])
    assert "hunter2" not in chromium.evaluate("document.body.innerHTML")
    assert chromium.evaluate("document.documentElement.scrollWidth") == 360

    chromium.open(f"http://other.test:{page.port}/#token=sesame")
    until(lambda: chromium.texts(".label"))
    assert "sesame" not in chromium.evaluate("location.href")


@pytest.mark.slow
def test_a_browser_keeps_another_site_out(chromium, serve, tmp_path):
    page = serve()
    until(page.frames)
    (tmp_path / "site.html").touch()
    chromium.open((tmp_path / "site.html").as_uri())
    outcomes = chromium.evaluate(f"""Promise.allSettled([
        fetch("{page.url}status"),
        fetch("{page.url}threshold?value=0.1", {{method: "PUT"}}),
        Object.assign(new Image(), {{src: "{page.url}picture.jpg"}}).decode(),
    ]).then((all) => all.map((one) => one.status))""")
    assert outcomes == ["rejected"] * 3
    assert page.status()["threshold"] == 0.5

    chromium.open(f"http://other.test:{page.port}/")
    until(lambda: "only as localhost" in "".join(chromium.texts("body")))
