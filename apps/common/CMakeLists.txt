file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fovea_apps STATIC ${sources})
target_include_directories(fovea_apps PUBLIC .. ${jansson_INCLUDE_DIRS})
# Of libcurl only the headers are needed here; download.c loads it on first use.
fovea_find(libcurl libcurl)
fovea_find(nettle nettle)
target_include_directories(fovea_apps SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS} ${nettle_INCLUDE_DIRS})
target_link_libraries(fovea_apps PUBLIC fovea ${jansson_LDFLAGS} ${nettle_LDFLAGS} ${CMAKE_DL_LIBS} m
  Threads::Threads)
