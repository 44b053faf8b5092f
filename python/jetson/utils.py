"""The earlier name of jetson_utils."""

from jetson_utils import *  # noqa: F403

print("warning:  jetson.utils is a deprecated name; import jetson_utils instead")
