"""All that users may rely on, as lines of text. public.txt lists those that are promised."""

from pathlib import Path

from . import c_api, programs, python_api

LIST = Path(__file__).with_name("public.txt")


def promised():
    return set(LIST.read_text().splitlines())


def present():
    return {entry for part in (c_api, programs, python_api) for entry in part.entries()}
