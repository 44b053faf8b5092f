fovea_sources()
