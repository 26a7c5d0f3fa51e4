include(CMakeFindDependencyMacro)
# Arrow's classes cross the interface, and their layout changes between releases.
find_dependency(Arrow @Arrow_VERSION_MAJOR@.@Arrow_VERSION_MINOR@)
include(${CMAKE_CURRENT_LIST_DIR}/lakesift-targets.cmake)
