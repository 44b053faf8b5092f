"""The earliest name of jetson_utils. A Jetson/__init__.py would hide Jetson.GPIO."""

from jetson_utils import *  # noqa: F403

print("warning:  Jetson.Utils is a deprecated name; import jetson_utils instead")
