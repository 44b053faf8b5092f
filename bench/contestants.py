"""Fovea and its peers, each in a process of its own, so that none can hang or crash the suite.

A round of timing gives a result for each name: `ms`, `error` against ONNX Runtime, `startup_s`
and, where it is known, `peak_bytes`; or else `failed` with the reason.
"""

import json
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import oracle
from case import Case, numbered

Result = dict[str, Any]

CPU_PEERS = ("onnxruntime", "openvino", "ncnn")
GPU_PEERS = ("cudnn", "fused", "inductor")
MODULE_PEERS = ("eager", "compiled")  # on a GPU, for the networks of architectures.py
COMPILING_PEERS = ("inductor", "compiled")


class ContestantError(Exception):
    pass


def last_words(stderr: str, status: int) -> str:
    lines = stderr.strip().splitlines()
    return f"exit status {status}: {lines[-1] if lines else 'no message'}"


class Fovea:
    """Starts with an empty tuning cache, so that its first start is a cold one."""

    def __init__(self, program: Path, case: Case, flags: Sequence[str], timeout: float) -> None:
        self.program, self.case, self.flags, self.timeout = program, case, flags, timeout
        self.model = case.model
        self.scratch = tempfile.TemporaryDirectory()

    def call(self, command: str, *arguments: str) -> str:
        try:
            done = subprocess.run(
                [str(self.program), command, str(self.model), *self.flags, *arguments],
                env=os.environ | {"FOVEA_CACHE": self.scratch.name},
                capture_output=True,
                text=True,
                timeout=self.timeout,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise ContestantError(f"no answer in {self.timeout:g} s") from error
        if done.returncode:
            raise ContestantError(last_words(done.stderr, done.returncode))
        return done.stdout

    def calibrate(self) -> None:
        """From now on it runs an engine with every layer that can be in INT8."""
        engine = Path(self.scratch.name) / "calibrated.fovea"
        samples = [f"--calibrate={path}" for path in self.case.input_files]
        settings = ["--device=cpu", "--tune=off", "--method=min-max", "--max-drift=1000"]
        self.call("build", f"--output={engine}", *samples, *settings)
        self.model = engine

    def bench(self, *arguments: str) -> str:
        shapes = ["x".join(map(str, array.shape)) for array in self.case.inputs()]
        return self.call("bench", *(f"--shape={shape}" for shape in shapes), *arguments)

    def time(self, seconds: float, runs: int) -> Result:
        report = json.loads(self.bench("--json", f"--duration={seconds}", f"--runs={runs}"))
        kept = ("device_name", "host_layers", "step_count", "arena_bytes", "weight_bytes")
        return {key: report[key] for key in kept} | {
            "ms": report["median_ms"],
            "startup_s": report["load_s"] + report["build_s"] + report["first_ms"] / 1e3,
            "peak_bytes": report["peak_host_bytes"],
        }

    def error(self) -> float:
        """Call it after `time`: the cache then holds the kernels that were timed."""
        with tempfile.TemporaryDirectory() as folder:
            inputs = [f"--input={path}" for path in self.case.input_files]
            self.call("run", *inputs, f"--output-dir={folder}")
            outputs = [np.load(path) for path in numbered(Path(folder), "output")]
        return oracle.worst_error(outputs, self.case.expected())

    def close(self) -> None:
        self.scratch.cleanup()


class Peers:
    """A script that prints a line of JSON when it is ready, and one for each line that it reads."""

    def __init__(
        self, script: str, case: Case, names: Sequence[str], flags: Sequence[str], timeout: float
    ) -> None:
        self.names, self.timeout = names, timeout
        self.failure = ""
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name(script), case.folder, *names, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
        )

    def read(self) -> dict[str, Result]:
        assert self.process.stdout
        while not self.failure:
            if not select.select([self.process.stdout], [], [], self.timeout)[0]:
                self.failure = f"no answer in {self.timeout:g} s"
                self.process.kill()
            elif not (line := self.process.stdout.readline()):
                status = self.process.wait()
                self.log.seek(0)
                self.failure = last_words(self.log.read(), status)
            elif line.startswith(b"{"):  # Libraries print things too.
                return dict(json.loads(line))
        return {name: {"failed": self.failure} for name in self.names}

    def wait_until_ready(self) -> None:
        self.read()

    def time(self) -> dict[str, Result]:
        assert self.process.stdin
        if self.process.poll() is None:
            self.process.stdin.write(b"\n")
        return self.read()

    def close(self) -> None:
        """Waits for the exit, which would otherwise compete with the next timing."""
        try:
            self.process.communicate(timeout=self.timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.log.close()
