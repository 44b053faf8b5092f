fovea_sources()
fovea_requires(libprotobuf-c)
fovea_add_subdirectories(onnx caffe uff engine safetensors npy)
