"""Importing, forking, spawning, Ctrl-C and leaving, each in an interpreter of its own."""

import subprocess
import sys
import textwrap

import pytest
from helpers import save_classifier, save_graph
from onnx import helper

PRELUDE = """
import gc, logging, multiprocessing, os, signal, sys, threading
import numpy as np
import fovea

IMAGES = [np.full((20, 20, 3), shade, np.uint8) for shade in range(0, 250, 50)]
OPTIONS = {"device": "cpu", "threads": 2, "tune": "off"}
"""


@pytest.fixture
def python(tmp_path):
    """Runs a script beside net.onnx, and gives the words that it prints."""
    save_classifier(tmp_path / "net.onnx")

    def run(script, *arguments, prelude=PRELUDE):
        (tmp_path / "script.py").write_text(prelude + textwrap.dedent(script))
        command = [sys.executable, "script.py", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
        return done.stdout.split()

    return run


def test_importing_starts_nothing(python):
    script = """
        import os, sys, numpy
        threads = set(os.listdir("/proc/self/task"))
        import fovea
        print(len(set(os.listdir("/proc/self/task")) - threads))
        libraries = open("/proc/self/maps").read()
        print(*(name for name in ("libfovea", "libcuda", "libgst", "libcurl") if name in libraries))
        print(*(name for name in ("PIL", "ray", "torch") if name in sys.modules))
    """
    assert python(script, prelude="") == ["0", "libfovea"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_takes_a_task_and_gives_results(python, method):
    script = """
        if __name__ == "__main__":
            task = fovea.Task("net.onnx", **OPTIONS)
            expected = [list(task(image)) for image in IMAGES]
            os.chdir("/")
            with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
                print([list(found) for found in pool.map(task, IMAGES)] == expected)
            print(expected[0] != expected[1])
    """
    assert python(script, method) == ["True", "True"]


def test_a_child_uses_and_drops_what_it_inherits(python):
    """The parent's pool of threads is gone in the child, and another thread may hold its lock."""
    script = """
        task, unused = fovea.Task("net.onnx", **OPTIONS), fovea.Engine("net.onnx", **OPTIONS)
        earlier, done = task(IMAGES[1]), threading.Event()
        def keep_busy():
            while not done.is_set():
                task(IMAGES)
        threading.Thread(target=keep_busy).start()
        for _ in range(3):
            child = os.fork()
            if child == 0:
                del unused
                sys.exit(list(task(IMAGES[1])) != list(earlier))
            print(os.waitpid(child, 0)[1], flush=True)
        done.set()
    """
    assert python(script) == ["0"] * 3


def test_a_child_has_its_own_copy_of_lent_outputs(python, tmp_path):
    negate = [helper.make_node("Neg", ["x"], ["y"])]
    save_graph(tmp_path / "neg.onnx", negate, {"x": (5000,)}, ["y"])
    script = """
        engine, x = fovea.Engine("neg.onnx", **OPTIONS), np.ones(5000, np.float32)
        kept = [engine(gain * x)[0] for gain in range(4)]
        if os.fork() == 0:
            kept[3] += engine(x)[0]
            print(*(int(each.min()) for each in kept), flush=True)
            sys.exit()
        print(os.wait()[1], int(kept[3].min()))
    """
    assert python(script) == ["0", "-1", "-2", "-4", "0", "-3"]


def test_ctrl_c_is_not_lost_in_a_log_message(python):
    script = """
        class Interrupt(logging.Handler):
            def emit(self, record):
                signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        logging.root.addHandler(handler := Interrupt())
        try:
            fovea.Task("net.onnx", **OPTIONS)
        except KeyboardInterrupt:
            print("interrupted")
        logging.root.removeHandler(handler)
        print(len(fovea.Task("net.onnx", **OPTIONS)(IMAGES[0])))
    """
    assert python(script) == ["interrupted", "4"]


def test_a_log_handler_that_runs_its_own_engine_raises(python):
    script = """
        engine = fovea.Engine("net.onnx", device="cpu")
        x = np.zeros([size or 1 for size in engine.inputs[0].shape], np.float32)
        class Reenter(logging.Handler):
            def emit(self, record):
                engine(x)
        logging.basicConfig(level=logging.DEBUG, handlers=[Reenter()])
        try:
            engine(x)  # which logs its tuning
        except fovea.ArgumentError as error:
            print("log handler" in str(error))
        logging.root.handlers.clear()
        print(engine(x)[0].size)
    """
    assert python(script) == ["True", "4"]


def test_a_call_lets_other_threads_run(python):
    """No thread is made to give up the GIL here, so the other runs only if the call does."""
    script = """
        task, go, ran = fovea.Task("net.onnx", **OPTIONS), threading.Event(), []
        threading.Thread(target=lambda: ran.append(go.wait())).start()
        task(IMAGES)
        sys.setswitchinterval(1000)
        go.set()
        while not ran:
            task(IMAGES)
        print("ran")
    """
    assert python(script) == ["ran"]


def test_python_ends_while_a_daemon_thread_runs(python):
    script = """
        task, started = fovea.Task("net.onnx", **OPTIONS), threading.Event()
        def run_for_ever():
            while task(IMAGES):
                started.set()
        threading.Thread(target=run_for_ever, daemon=True).start()
        print(started.wait())
    """
    assert python(script) == ["True"]


def test_calls_leave_no_objects_behind(python):
    script = """
        task, engine = fovea.Task("net.onnx", **OPTIONS), fovea.Engine("net.onnx", **OPTIONS)
        def blocks_after(count):
            for _ in range(count):
                found = task(IMAGES[:2])[0]
                found.to_dict(), found.boxes, found.draw().numpy(), engine.inputs
                engine(np.zeros((1, 3, 16, 16), np.float32))
                try:
                    engine(np.zeros(3, np.float32))
                except fovea.ShapeError:
                    pass
            gc.collect()
            return sys.getallocatedblocks()
        before = blocks_after(20)
        print(blocks_after(100) - before)
    """
    assert int(*python(script)) < 50
