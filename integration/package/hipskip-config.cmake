# Defines hipskip::hipskip. List it before HIP in target_link_libraries, so that it sees the launches.
if(NOT TARGET hipskip::hipskip)
  # This file may have been found through a link, such as /lib to /usr/lib.
  get_filename_component(_hipskip_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_hipskip_prefix "${_hipskip_here}/../../@PREFIX_FROM_LIBDIR@" ABSOLUTE)
  add_library(hipskip::hipskip SHARED IMPORTED)
  set_target_properties(hipskip::hipskip PROPERTIES
    IMPORTED_LOCATION "${_hipskip_prefix}/@LIBDIR@/@SONAME@"
    IMPORTED_SONAME @SONAME@
    INTERFACE_INCLUDE_DIRECTORIES "${_hipskip_prefix}/include")
  unset(_hipskip_here)
  unset(_hipskip_prefix)
endif()
