fovea_sources()
fovea_schema(caffe)
