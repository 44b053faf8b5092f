set(names posenet depthnet backgroundnet actionnet video-viewer)
foreach(name imagenet detectnet segnet)
  list(APPEND names ${name} ${name}-console ${name}-camera)
endforeach()
foreach(name ${names})
  configure_file(program.py ${PROJECT_BINARY_DIR}/${name}.py COPYONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/${name}.py DESTINATION ${CMAKE_INSTALL_BINDIR}
    COMPONENT runtime)
endforeach()
