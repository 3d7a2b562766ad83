# Defines hipskip::hipskip. List it before HIP in target_link_libraries, so that it sees the launches.
if(NOT TARGET hipskip::hipskip)
  get_filename_component(_hipskip_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(hipskip::hipskip SHARED IMPORTED)
  set_target_properties(hipskip::hipskip PROPERTIES
    IMPORTED_LOCATION "${_hipskip_prefix}/lib/libhipskip.so"
    IMPORTED_SONAME libhipskip.so
    INTERFACE_INCLUDE_DIRECTORIES "${_hipskip_prefix}/include")
  unset(_hipskip_prefix)
endif()
