"""Fixtures for the tests that drive the built programs."""

import ctypes.util
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
# In a bundle the programs lie at the top.
DEFAULT_BUILD = ROOT if (ROOT / "fovea").exists() else ROOT / "build"
BUILD = Path(os.environ.get("FOVEA_BUILD") or DEFAULT_BUILD).resolve()
DATA = Path(os.environ.get("FOVEA_TEST_DATA") or ROOT.parent / "shared").resolve()

# The build's Python packages, for the tests and for the interpreters that they start.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")]))


def sanitizer_runtime():
    """What an interpreter must preload to use a library that is built with ASan."""
    libraries = subprocess.run(["ldd", BUILD / "fovea"], capture_output=True, text=True).stdout
    return " ".join(re.findall(r"=> (\S*/libasan\.so\S*)", libraries))


# These load the library into Python. Under ASan, test_preloaded.py runs them.
IN_PROCESS = ["test_python_*.py", "test_jetson_*.py"]
NEEDS_PRELOAD = "libasan" not in os.getenv("LD_PRELOAD", "") and sanitizer_runtime()
collect_ignore_glob = IN_PROCESS if NEEDS_PRELOAD else []


class Program:
    """Runs a built program and checks its exit status: `fovea("inspect", path, status=1)`."""

    def __init__(self, name):
        self.path = BUILD / name

    def __call__(self, *arguments, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300} | options
        command = [self.path, *map(str, arguments)]
        result = subprocess.run(command, check=False, errors="replace", **options)
        assert result.returncode == status, result.stderr
        return result


@pytest.fixture(scope="session")
def fovea():
    return Program("fovea")


@pytest.fixture(scope="session")
def data():
    """The folder that holds `models/` and `images/`."""
    if not (DATA / "models").is_dir():
        pytest.skip(f"no test data in {DATA}; set FOVEA_TEST_DATA")
    return DATA


@functools.cache
def has_gpu():
    """Asks the driver, not Fovea, so that a broken back end fails its tests instead of skipping."""
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


@pytest.fixture(scope="session")
def gpu():
    if not has_gpu():
        pytest.skip("no NVIDIA GPU")


@pytest.fixture(scope="session")
def no_gpu():
    if has_gpu():
        pytest.skip("needs a host without a GPU")


def require_library(name):
    """What is loaded on first use is not in a bundle, and its host may lack it."""
    if not ctypes.util.find_library(name):
        pytest.skip(f"needs lib{name}")


@pytest.fixture(scope="session")
def gstreamer():
    if not any(BUILD.glob("fovea-gstreamer-*.so")):
        pytest.skip("built without GStreamer")
    require_library("gstreamer-1.0")


@pytest.fixture(scope="session")
def curl():
    require_library("curl")


@pytest.fixture(scope="session")
def microhttpd():
    require_library("microhttpd")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty tuning cache for each test, so that none reads or writes the user's."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FOVEA_CACHE", str(folder))
    return folder


@pytest.fixture
def caplog(caplog):
    """The library has one log, which the jetson modules of an earlier test may have taken."""
    from fovea import _errors, _native

    _native.hook(_errors._log, _errors._make_error)
    return caplog


@pytest.fixture
def pixels(tmp_path, monkeypatch):
    """Runs the test in a folder of its own, with no display, and gives the pixels of its in.png."""
    from task_helpers import save_photo

    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    return save_photo("in.png")


def pytest_configure():
    # The sanitizers exit with 1 by default, which a test of bad input would take for a refusal.
    for variable in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        os.environ[variable] = f"exitcode=99:{os.environ.get(variable, '')}"
