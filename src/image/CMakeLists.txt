fovea_sources()
fovea_requires(libjpeg libpng libexif freetype2)

# The font is part of the library, so labels look the same wherever it is copied.
find_file(FOVEA_FONT DejaVuSans.ttf
  PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu dejavu-sans-fonts TTF
  DOC "The TrueType font to embed for labels")
if(NOT FOVEA_FONT)
  fovea_lacks("DejaVuSans.ttf (or another font, as FOVEA_FONT)")
endif()
set_property(TARGET fovea_core APPEND PROPERTY COMPILE_DEFINITIONS FV_FONT_PATH="${FOVEA_FONT}")
