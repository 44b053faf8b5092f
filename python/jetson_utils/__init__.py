"""jetson-utils on Fovea: images, video and the log. docs/jetson-python.md lists what differs."""

from ._allocation import (
    cudaAllocMapped,
    cudaFromNumpy,
    cudaMalloc,
    cudaMallocMapped,
    cudaMemcpy,
    cudaToNumpy,
    loadImage,
    loadImageRGBA,
    saveImage,
    saveImageRGBA,
)
from ._display import glDisplay
from ._drawing import adaptFontSize, cudaDrawCircle, cudaDrawLine, cudaDrawRect, cudaFont
from ._events import (
    cudaDeviceSynchronize,
    cudaEventCreate,
    cudaEventDestroy,
    cudaEventElapsedTime,
    cudaEventQuery,
    cudaEventRecord,
    cudaEventSynchronize,
    cudaStreamCreate,
    cudaStreamDestroy,
    cudaStreamSynchronize,
    cudaStreamWaitEvent,
)
from ._log import Log, logUsage
from ._memory import cudaImage, cudaMemory
from ._operations import cudaConvertColor, cudaCrop, cudaNormalize, cudaOverlay, cudaResize
from ._video import gstCamera, videoOutput, videoSource

VERSION = "1.0.0"  # the original's, which scripts compare against

__all__ = [
    "VERSION",
    "Log",
    "adaptFontSize",
    "cudaAllocMapped",
    "cudaConvertColor",
    "cudaCrop",
    "cudaDeviceSynchronize",
    "cudaDrawCircle",
    "cudaDrawLine",
    "cudaDrawRect",
    "cudaEventCreate",
    "cudaEventDestroy",
    "cudaEventElapsedTime",
    "cudaEventQuery",
    "cudaEventRecord",
    "cudaEventSynchronize",
    "cudaFont",
    "cudaFromNumpy",
    "cudaImage",
    "cudaMalloc",
    "cudaMallocMapped",
    "cudaMemcpy",
    "cudaMemory",
    "cudaNormalize",
    "cudaOverlay",
    "cudaResize",
    "cudaStreamCreate",
    "cudaStreamDestroy",
    "cudaStreamSynchronize",
    "cudaStreamWaitEvent",
    "cudaToNumpy",
    "glDisplay",
    "gstCamera",
    "loadImage",
    "loadImageRGBA",
    "logUsage",
    "saveImage",
    "saveImageRGBA",
    "videoOutput",
    "videoSource",
]
