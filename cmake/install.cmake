# Installs `target` into `folder`. It then looks for libraries in the folders that follow, which are
# relative to its own, and in CMAKE_INSTALL_RPATH.
function(lakesift_install target component folder)
  list(TRANSFORM ARGN PREPEND "$ORIGIN/" OUTPUT_VARIABLE rpath)
  list(APPEND rpath ${CMAKE_INSTALL_RPATH})
  set_property(TARGET ${target} PROPERTY INSTALL_RPATH ${rpath})
  install(TARGETS ${target} EXPORT ${component} DESTINATION ${folder} COMPONENT ${component})

  # conda's compiler adds its own environment to every RPATH, and CMake leaves that in.
  list(JOIN rpath ":" rpath)
  if(NOT IS_ABSOLUTE ${folder})
    set(folder "\${CMAKE_INSTALL_PREFIX}/${folder}")
  endif()
  set(file "\$ENV{DESTDIR}${folder}/$<TARGET_FILE_NAME:${target}>")
  install(CODE "file(RPATH_SET FILE \"${file}\" NEW_RPATH \"${rpath}\")" COMPONENT ${component})
endfunction()
