"""The earlier name of jetson_inference."""

from jetson import utils  # noqa: F401 (scripts use it without importing it)
from jetson_inference import *  # noqa: F403

print("warning:  jetson.inference is a deprecated name; import jetson_inference instead")
