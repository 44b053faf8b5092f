"""What the networks share."""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_double, c_float, c_int, c_uint, c_void_p
from pathlib import Path
from typing import Any, Optional, Sequence

from jetson_utils import Log
from jetson_utils._library import (
    OUT,
    Color,
    Handle,
    PathLike,
    command_line,
    declare,
    decode,
    encode,
    fallible,
    usage,
    whole,
)

Argv = Optional[Sequence[str]]
OptionalPath = Optional[PathLike]


class _Info(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "model_path", "prototxt_path", "model_type")),
        *((name, c_char_p) for name in ("device", "precision", "category")),
        *((name, c_int) for name in ("class_count", "grid_width", "grid_height")),
        ("network_ms", c_float),
    )


class _Class(ctypes.Structure):
    _fields_ = (
        ("label", c_char_p),
        ("synset", c_char_p),
        ("color", Color),
        ("has_own_alpha", c_bool),
    )


_create = fallible("fvc_net_create", c_int, c_void_p, OUT)
_destroy = declare("fvc_net_destroy", None, c_void_p)
_get_info = declare("fvc_net_get_info", POINTER(_Info), c_void_p)
_get_class = declare("fvc_net_class", POINTER(_Class), c_void_p, c_int)
_set = fallible("fvc_net_set", c_void_p, c_char_p, c_double)
_get = declare("fvc_net_get", c_double, c_void_p, c_char_p)
_print_times = declare("fvc_net_print_times", None, c_void_p)
_overlay_named = declare("fvc_overlay_named", c_uint, c_char_p)


def parse_overlay(words: Optional[str]) -> int:
    return int(_overlay_named(None if words is None else encode(words)))


class tensorNet:
    """
    Threads may share a network, and take turns. Each process makes its own.

    Every constructor takes `precision` ("FP32", "FP16" or "INT8"), `device` ("GPU", "CPU", "DLA_0"
    or "DLA_1") and `allowGPUFallback`. An `argv` that is not empty replaces all other arguments
    but these three, which fill in for flags that it lacks.
    """

    _kind: int  # an fvc_net_kind

    def _load(
        self,
        argv: Argv,
        precision: Optional[str],
        device: Optional[str],
        allowGPUFallback: Optional[bool],
        **arguments: object,
    ) -> None:
        flags = {"precision": precision, "device": device, "allowGPUFallback": allowGPUFallback}
        if arguments.get("model"):
            del arguments["network"]
        given = {} if argv else {name: value for name, value in arguments.items() if value != ""}
        pointer = c_void_p()
        args = command_line(argv or [], {**given, **flags})
        replaced = {
            name: v for name, v in arguments.items() if v is not None and not args.has(name)
        }
        # Scripts pass the default network's name and threshold beside sys.argv, and lose nothing.
        for name, value in replaced.items():
            if value and name != "threshold" and (name != "network" or Path(str(value)).is_file()):
                self._warn_replaced(name, value)
        _create(self._failed("load network"), self._kind, args, pointer)
        self._handle = Handle(pointer, _destroy, type(self).__name__)
        self._info = _get_info(pointer).contents
        threshold = replaced.get("threshold")
        if isinstance(threshold, float) and abs(threshold - self._get("threshold")) > 1e-6:
            self._warn_replaced("threshold", threshold)

    def _warn_replaced(self, name: str, value: object) -> None:
        Log.Warning(
            f"jetson.inference -- {type(self).__name__} ignores {name}={value}, as argv replaces"
            f" it; add --{name}={value} to argv"
        )

    def _failed(self, action: str) -> str:
        return f"jetson.inference -- {type(self).__name__} failed to {action}"

    def _get(self, setting: str) -> float:
        with self._handle as net:
            return float(_get(net, encode(setting)))

    def _set(self, setting: str, value: float) -> None:
        with self._handle as net:
            _set(self._failed(f"set {setting}"), net, encode(setting), float(value))

    def _class(self, index: int) -> Any:
        with self._handle as net:
            found = _get_class(net, whole(index))
        if not found:
            count = self._info.class_count
            raise Exception(f"jetson.inference -- class {index} is not among the {count} classes")
        return found.contents

    @classmethod
    def Usage(cls) -> str:
        """Help on the flags that `argv` may hold."""
        return usage(1 << cls._kind)

    def GetNetworkName(self) -> str:
        return decode(self._info.name)

    def GetModelPath(self) -> str:
        return decode(self._info.model_path)

    def GetPrototxtPath(self) -> str:
        return decode(self._info.prototxt_path)

    def GetModelType(self) -> str:
        return decode(self._info.model_type)

    def GetDevice(self) -> str:
        """Where it runs: "cpu" or "cuda:N"."""
        return decode(self._info.device)

    def GetPrecision(self) -> str:
        return decode(self._info.precision)

    def GetNetworkTime(self) -> float:
        """The milliseconds of the last run."""
        return float(self._info.network_ms)

    def GetNetworkFPS(self) -> float:
        milliseconds = self.GetNetworkTime()
        return 1000 / milliseconds if milliseconds else 0.0

    def PrintProfilerTimes(self) -> None:
        with self._handle as net:
            _print_times(net)

    def EnableLayerProfiler(self) -> None:
        self._set("profile", 1)

    def EnableDebug(self) -> None:
        Log.SetLevel("debug")


class WithClasses(tensorNet):
    def GetNumClasses(self) -> int:
        return int(self._info.class_count)

    def GetClassDesc(self, index: int) -> str:
        return decode(self._class(index).label)

    def GetClassLabel(self, index: int) -> str:
        return self.GetClassDesc(index)

    def GetClassSynset(self, index: int) -> str:
        return decode(self._class(index).synset)


class WithThreshold(tensorNet):
    def GetThreshold(self) -> float:
        return self._get("threshold")

    def SetThreshold(self, threshold: float) -> None:
        self._set("threshold", threshold)
