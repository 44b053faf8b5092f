"""Live streams, all on loopback: RTSP and RTP in and out, signals, and slow readers."""

import base64
import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
import time

import numpy as np
import pytest
from video_helpers import (
    QUICK,
    SMALL,
    Running,
    colour_of,
    free_port,
    greys,
    needs_video,
    read_clip,
    save_clip,
    save_meter,
    wait_until,
)

pytestmark = needs_video
RED = (255, 0, 0)


@pytest.fixture(scope="module")
def meter(tmp_path_factory):
    return save_meter(tmp_path_factory.mktemp("meter"))


def assert_is_red(frames):
    """A label covers the top."""
    np.testing.assert_allclose(frames[:, -4:].mean(axis=(1, 2)), [RED] * len(frames), atol=12)


def camera(meter, *outputs):
    size = ("--width", 160, "--height", 240)
    return Running(*meter, "test://red", *size, "--top", 1, *(f"-o={uri}" for uri in outputs))


def test_our_rtsp_server_plays_in_ffmpeg(fovea, meter):
    address = f"rtsp://127.0.0.1:{free_port()}"
    with camera(meter, f"{address}/a", f"{address}/b") as server:
        server.take(1)
        for name, transport in (("a", "tcp"), ("b", "udp"), ("a", "tcp")):
            flags = ("-rtsp_transport", transport, "-probesize", 32, "-fpsprobesize", 0)
            frames = read_clip(f"{address}/{name}", *flags, count=3)
            assert frames.shape == (3, 240, 160, 3)
            assert_is_red(frames)
        rival = fovea(*meter, "test://", "-o", f"{address}/c", *QUICK, status=1)
        assert "cannot serve" in rival.stderr
        assert server.stop() == 0


def test_a_lost_camera_comes_back_and_holds_up_no_other(meter):
    """FOVEA_OUTAGE_FRAMES=300 keeps it away for 10 s."""
    uri = f"rtsp://127.0.0.1:{free_port()}/a"
    with Running(*meter, uri, "test://", *SMALL, "--num-buffers", 1000) as viewer:
        viewer.take(3, "test")
        for _ in range(2):
            with camera(meter, uri) as server:
                server.take(1)
                viewer.take(5, "rtsp")
                viewer.log.clear()
            wait_until(lambda: viewer.said("trying again"))
            viewer.skip()
            viewer.take(int(os.getenv("FOVEA_OUTAGE_FRAMES", "10")), "test")
        assert viewer.stop() == 0

    ours, others = ([x for x in viewer.lines if x["source"] == name] for name in (uri, "test://"))
    assert [line["frame"] for line in others] == list(range(len(others)))
    assert [line["frame"] for line in ours] == list(range(len(ours)))
    assert (np.diff([line["time"] for line in ours]) > 0).all()
    assert colour_of(ours[-1])[0] > 200


@pytest.mark.parametrize("codec", ["h264", "vp8"])
def test_rtp(meter, codec):
    uri = f"rtp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    sending = ("test://red", "--width", 160, "--height", 240, "--top", 1, "--codec", codec)
    with (
        Running(*meter, uri, "--input-codec", codec) as receiver,
        Running(*meter, *sending, "-o", uri),
    ):
        line = receiver.take(3)[-1]
    assert (line["width"], line["height"]) == (160, 240)
    assert colour_of(line)[0] > 200


@contextlib.contextmanager
def locked_camera():
    """Refuses every login. Yields its port, and the logins that were tried."""
    logins = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline():
                headers = http.client.parse_headers(self.rfile)
                if login := headers["Authorization"]:
                    logins.append(base64.b64decode(login.split()[1]).decode())
                reply = f"RTSP/1.0 401 Unauthorized\r\nCSeq: {headers['CSeq']}\r\n"
                self.wfile.write(f'{reply}WWW-Authenticate: Basic realm="x"\r\n\r\n'.encode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_address[1], logins
        finally:
            server.shutdown()


@pytest.mark.parametrize("typed", ["s3c@r/et", "s3c%40r%2Fet"])
def test_a_password_reaches_the_camera_and_nothing_else(fovea, meter, typed):
    with locked_camera() as (port, logins):
        done = fovea(*meter, f"rtsp://me:{typed}@127.0.0.1:{port}/a", "-v", *QUICK, status=1)
    assert set(logins) == {"me:s3c@r/et"}
    assert f"rtsp://me@127.0.0.1:{port}/a" in done.stderr and "nauthorized" in done.stderr
    assert "s3c" not in done.stdout + done.stderr


def test_a_password_is_in_no_result_and_no_message(fovea, meter):
    address = f"127.0.0.1:{free_port()}/a"
    secret = f"rtsp://me:s3cret@{address}"
    with camera(meter, f"rtsp://{address}"), Running(*meter, secret, "-v") as viewer:
        assert viewer.take(1)[0]["source"] == f"rtsp://me@{address}"
        viewer.stop()
    assert not viewer.said("s3cret")
    assert "s3cret" not in fovea("detect", secret, "a.jpg", status=1).stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_recording_plays_after_a_signal(meter, tmp_path, how):
    path = tmp_path / "a.mp4"
    with camera(meter, path) as recorder:
        recorder.take(3)
        if how == signal.SIGKILL:
            wait_until(lambda: path.read_bytes().count(b"moof") > 1)
        status = recorder.stop(how)
    frames = read_clip(path)
    assert_is_red(frames)
    if how == signal.SIGKILL:
        assert len(frames) > 0
    else:
        assert (status, len(frames)) == (0, len(recorder.lines))


def test_a_second_signal_of_any_kind_ends_a_run_that_is_stuck(meter, tmp_path):
    """Nothing reads the pipe, which is smaller than a frame."""
    os.mkfifo(tmp_path / "a.mkv")
    with (
        (tmp_path / "a.mkv").open("r+b", buffering=0),
        Running(*meter, "test://", "--codec", "raw", "-o", tmp_path / "a.mkv") as run,
    ):
        run.take(1)
        run.process.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            run.process.wait(1)
        assert run.stop(signal.SIGTERM) == -signal.SIGTERM


def test_a_fast_camera_drops_frames_and_counts_them(fovea, meter):
    """The results go to a small pipe that is read slowly."""
    command = [fovea.path, *map(str, (*meter, "test://", *SMALL, "--framerate", 200, *QUICK))]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0, "pipesize": 4096}
    with subprocess.Popen([*command, "--json"], **pipes) as process:
        numbers = [-1]
        while numbers[-1] < len(numbers) + 20:
            numbers += [json.loads(process.stdout.readline())["frame"]]
            time.sleep(0.02)
        process.terminate()
        rest, log = process.communicate()
    numbers = numbers[1:] + [json.loads(line)["frame"] for line in rest.splitlines()]
    assert numbers == sorted(set(numbers))
    assert f" {len(numbers)} frames in".encode() in log
    assert f" {numbers[-1] + 1 - len(numbers)} dropped".encode() in log


def test_a_decoder_that_falls_behind_skips_to_a_keyframe(meter, tmp_path):
    """It has to enlarge 1,000 frames a second. The source's queue is too long to drop any."""
    flags = ("-g", 10, "-bf", 0, "-x264-params", "repeat-headers=1")
    clip = save_clip(tmp_path / "a.mp4", greys(30), *flags, rate=1000)
    uri = f"rtp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    send = ["ffmpeg", "-v", "error", "-re", "-stream_loop", "-1", "-i", clip]
    send += ["-c", "copy", "-f", "rtp", uri]
    slow = ("--input-codec", "h264", "--width", 3840, "--height", 2160, "--num-buffers", 1000)
    with (
        Running(*meter, uri, *slow) as viewer,
        subprocess.Popen(send, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as sender,
    ):
        try:
            while viewer.take(1)[0]["frame"] < len(viewer.lines):
                assert len(viewer.lines) < 1000, "no frame was skipped"
        finally:
            sender.kill()
        assert viewer.stop() == 0
    assert not viewer.said("trying again")


@pytest.mark.slow
def test_a_pause_is_no_outage_and_leaves_no_backlog(meter):
    """It lasts longer than a camera may be silent."""
    with Running(*meter, "test://", *SMALL, "--num-buffers", 1000) as run:
        run.take(3)
        run.process.send_signal(signal.SIGSTOP)
        time.sleep(5.5)
        run.process.send_signal(signal.SIGCONT)
        while run.take(1)[0]["time"] < run.lines[2]["time"] + 6:
            pass
    assert np.diff([line["time"] for line in run.lines]).max() > 5
    assert not run.said("trying again")


def test_a_file_ends_while_a_camera_is_away(meter, tmp_path):
    clip = save_clip(tmp_path / "a.mp4", greys(9))
    with Running(*meter, f"rtsp://127.0.0.1:{free_port()}/a", clip) as run:
        assert [line["frame"] for line in run.take(9)] == list(range(9))
        assert run.stop() == 0


def test_a_file_is_streamed_at_its_own_speed(fovea, meter, tmp_path):
    clip = save_clip(tmp_path / "a.mp4", greys(4), rate=5)
    log = fovea(*meter, clip, "-o", f"rtsp://127.0.0.1:{free_port()}/a", *QUICK).stderr
    assert float(log.split("4 frames in ")[1].split()[0]) >= 0.6


def test_without_a_display_the_page_is_offered(fovea, meter, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "http://:8080" in fovea(*meter, "test://", "-o", "display", *QUICK, status=1).stderr


@pytest.fixture
def screen(monkeypatch):
    if not shutil.which("Xvfb") or not shutil.which("xdotool"):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "320x320x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield os.environ["DISPLAY"]
        server.terminate()


def test_a_window_shows_the_frames_until_escape(meter, screen):
    def picture():
        return read_clip(screen, "-f", "x11grab", "-draw_mouse", 0, count=1)[:, :240, :160]

    with camera(meter, "display://0") as run:
        run.take(3)
        wait_until(lambda: picture().any())
        assert_is_red(picture())
        keys = "search --name test://red mousemove --window %1 9 9 key --window 0 Escape"
        subprocess.run(["xdotool", *keys.split()], check=True)
        assert run.wait() == 0
