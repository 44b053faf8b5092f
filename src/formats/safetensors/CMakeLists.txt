fovea_sources()
fovea_requires(jansson)
