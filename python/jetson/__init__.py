"""The earlier names of jetson_inference and jetson_utils."""
