"""Caches with a record of every problem, for each tactic in turn. The target explains $ and #."""

import json
import sys
from pathlib import Path

TACTICS = 58
KEYS = 24


def name(mark, number):
    return mark + chr(ord("A") + number % TACTICS)


def seeds():
    for first in range(TACTICS):
        for variant, seconds in (0, 1e-5), (1, 0.0), (2, 3599.0):
            finalists = [[name("#", first + i), variant, seconds] for i in range(first % 8 + 1)]
            record = [*finalists[0], first % 2 == 0, *finalists[1:]]
            records = {name("$", key): record for key in range(KEYS)}
            cache = {"device": "any", "version": "0.1.0", "records": records}
            # A backslash after a mark is no escape, as the target replaces both.
            yield json.dumps(cache, separators=",:").replace("\\\\", "\\")


if __name__ == "__main__":
    for number, seed in enumerate(seeds()):
        Path(sys.argv[1], str(number)).write_text(seed)
