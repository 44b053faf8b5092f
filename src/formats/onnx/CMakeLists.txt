fovea_sources()
fovea_schema(onnx)
