"""The earliest name of jetson_inference. A Jetson/__init__.py would hide Jetson.GPIO."""

from Jetson import Utils  # noqa: F401 (scripts use it without importing it)
from jetson_inference import *  # noqa: F403

print("warning:  Jetson.Inference is a deprecated name; import jetson_inference instead")
