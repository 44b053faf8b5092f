"""The Python packages' names, with their parameters and defaults."""

import importlib
import inspect
import re
import runpy
import sys
from inspect import Parameter
from unittest import mock

MADE_BY_US_ALONE = {"fovea.DeviceArray", "fovea.Result"}
PROTOCOL = re.compile("__(call|dlpack|enter|getitem|iter|len|(cuda_)?array_interface)__")


def is_ours(kind):
    return kind.__module__.startswith(("fovea", "jetson_"))


def parameters(name, function):
    """The first entry has all that a call must pass, so that none can be added to those."""
    given = inspect.signature(function).parameters.values()
    given = [each.replace(annotation=Parameter.empty) for each in given if each.name != "self"]
    is_plain = (int, float, str, tuple, type(None))
    needed = [each for each in given if each.default is Parameter.empty and "*" not in str(each)]
    yield f"python {name}({', '.join(map(str, needed))})"
    for place, each in enumerate(given):
        if each not in needed:
            is_shown = each.default is Parameter.empty or isinstance(each.default, is_plain)
            where = f" at {place}" * (each.kind <= Parameter.POSITIONAL_OR_KEYWORD)
            yield f"python {name} takes {each if is_shown else each.name}{where}"


def members(name, kind):
    for base in kind.__mro__[1:-1]:
        if issubclass(base, Exception) or base is tuple:
            yield f"python {name} is a kind of {base.__name__}"
    ours = list(filter(is_ours, kind.__mro__))
    is_made = any("__init__" in vars(base) or "_fields" in vars(base) for base in ours)
    if is_made and name not in MADE_BY_US_ALONE:
        yield from parameters(name, kind)
    for member in {each for base in ours for each in [*vars(base), *inspect.get_annotations(base)]}:
        if PROTOCOL.fullmatch(member):
            yield f"python {name}.{member}"
        elif not member.startswith("_"):
            yield from describe(f"{name}.{member}", getattr(kind, member, None))


def describe(name, value):
    if inspect.isfunction(value) or inspect.ismethod(value):
        yield from parameters(name, value)
        return
    yield f"python {name}"
    if inspect.isclass(value):
        yield from members(name, value)


def modules():
    for name in "fovea", "jetson_inference", "jetson_utils":
        yield vars(importlib.import_module(name))
    with mock.patch.dict(sys.modules, dict.fromkeys(["pyarrow", "ray", "ray.data"], mock.Mock())):
        yield runpy.run_module("fovea.ray")


def entries():
    for module in list(modules()):
        for name in module["__all__"]:
            yield from describe(f"{module['__name__']}.{name}", module[name])
