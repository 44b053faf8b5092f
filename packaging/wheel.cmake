# What the wheel has besides `runtime`, which pyproject.toml puts in fovea/bin and fovea/lib.

file(GLOB packages ${PROJECT_SOURCE_DIR}/python/fovea ${PROJECT_SOURCE_DIR}/python/[jJ]etson*)
install(DIRECTORY ${packages} DESTINATION . COMPONENT wheel PATTERN __pycache__ EXCLUDE)

# A wheel cannot know the way from its scripts to its packages, so each program gets a launcher.
install(CODE "
  file(GLOB programs \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/*\")
  foreach(program \${programs})
    get_filename_component(name \"\${program}\" NAME)
    configure_file(\"${CMAKE_CURRENT_LIST_DIR}/launcher.py\" \"${SKBUILD_SCRIPTS_DIR}/\${name}\" COPYONLY)
  endforeach()" COMPONENT wheel)

# For the message of an import that fails on another machine.
install(CODE "
  execute_process(COMMAND \"${CMAKE_CURRENT_LIST_DIR}/needs\" \"\${CMAKE_INSTALL_PREFIX}/fovea\"
    OUTPUT_FILE \"\${CMAKE_INSTALL_PREFIX}/fovea/needs.txt\")" COMPONENT wheel)
