fovea_sources()
fovea_schema(uff)
