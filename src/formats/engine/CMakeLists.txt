fovea_sources()
fovea_schema(engine)
fovea_requires(libxxhash)
