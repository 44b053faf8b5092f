fovea_sources()
fovea_requires(jansson libxxhash)
fovea_add_subdirectories(plan tune run int8 report)
