"""Compiles CUDA kernels to PTX with an old NVRTC, which is that release's nvcc front end.

usage: LD_LIBRARY_PATH=TOOLKIT/lib compile_nvrtc.py FP16_HEADER_FOLDER ARCHITECTURE STANDARD FILE...
"""

import ctypes
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# NVRTC has no C library. These are the parts of it that kernels use.
INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
HEADERS = {
    "stdint.h": "".join(
        f"typedef signed {name} int{bits}_t; typedef unsigned {name} uint{bits}_t;\n"
        f"#define INT{bits}_MAX {2 ** (bits - 1) - 1}\n"
        f"#define INT{bits}_MIN (-INT{bits}_MAX - 1)\n"
        f"#define UINT{bits}_MAX {2**bits - 1}u\n"
        for bits, name in INTEGERS.items()
    )
    + "typedef uint64_t uintptr_t;\n",
    "math.h": "#define INFINITY __int_as_float(0x7f800000)\n"
    "#define NAN __int_as_float(0x7fffffff)\n",
    "stdbool.h": "",
    "stddef.h": "",
}


def strings(texts: list[str]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def compiles(nvrtc: ctypes.CDLL, path: Path, options: list[str]) -> bool:
    program, log_size = ctypes.c_void_p(), ctypes.c_size_t()
    headers = (len(HEADERS), strings(list(HEADERS.values())), strings(list(HEADERS)))
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), path.read_bytes(), bytes(path), *headers)
    failure = nvrtc.nvrtcCompileProgram(program, len(options), strings(options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(log_size))
    log = ctypes.create_string_buffer(log_size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    print(f"{log.value.decode()}{path.name}: {'FAILED' if failure else 'ok'}", flush=True)
    return not failure


def main() -> int:
    fp16_headers, architecture, standard, *files = sys.argv[1:]
    nvrtc = ctypes.CDLL("libnvrtc.so")
    options = [f"-arch=compute_{architecture}", f"-std={standard}", "-default-device", "-w"]
    options += [f"-I{folder}" for folder in (ROOT / "src", ROOT / "include", fp16_headers)]
    failures = [file for file in files if not compiles(nvrtc, Path(file), options)]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
