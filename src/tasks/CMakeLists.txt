fovea_sources()
fovea_requires(jansson)
add_subdirectory(decoders)
