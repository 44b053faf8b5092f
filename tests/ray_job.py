"""A job for test_python_ray.py: one actor, or two of which one is killed.

usage: ray_job.py FOLDER [--kill]
"""

import os
import signal
import sys
import tempfile
from pathlib import Path

import ray

import fovea.ray

FOLDER = Path(sys.argv[1])
ACTORS = 2 if "--kill" in sys.argv else 1


class MortalStage(fovea.ray.Stage):
    """Notes each engine and batch. The first actor to finish a third batch dies before it tells."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.batches = 0
        self.note("engine")

    def note(self, words):
        with (FOLDER / "notes.txt").open("a") as notes:
            print(os.getpid(), words, file=notes)

    def __call__(self, batch):
        rows = super().__call__(batch)
        self.batches += 1
        self.note(len(batch))
        if self.batches == 3:
            try:
                (FOLDER / "killed").mkdir()
            except FileExistsError:
                return rows
            os.kill(os.getpid(), signal.SIGKILL)
        return rows


if ACTORS > 1:
    fovea.ray.Stage = MortalStage
# Sockets lie in the temporary folder, and their paths must be short.
with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
    ray.init(
        "local",
        num_cpus=ACTORS + 1,
        include_dashboard=False,
        _temp_dir=temporary,
        object_store_memory=200 << 20,
    )
    os.chdir(FOLDER)
    rows = fovea.ray.run("net.onnx", "photos", actors=ACTORS, batch=16, tune="off")
    rows.write_parquet(str(FOLDER / "found"))
    ray.shutdown()
