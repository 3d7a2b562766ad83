# Points CMake's HIP language at what integration/hip/setup installed. A full ROCm needs none of this.
set(toolchain /opt/hip-toolchain)
if(DEFINED ENV{HIP_TOOLCHAIN})
  set(toolchain $ENV{HIP_TOOLCHAIN})
endif()
set(CMAKE_HIP_COMPILER_ROCM_ROOT ${toolchain}/rocm)
if(EXISTS ${toolchain}/include/wavefront_size.h)
  set(CMAKE_HIP_COMPILER clang++-19)
  # The runtime needs the newer C++ library that lies beside it.
  set(CMAKE_EXE_LINKER_FLAGS_INIT -L${toolchain}/rocm/lib)
  string(JOIN " " CMAKE_HIP_FLAGS_INIT
    -Qunused-arguments --rocm-path=${toolchain}/rocm --rocm-device-lib-path=${toolchain}/rocm/lib/amdgcn/bitcode
    -nogpuinc -isystem ${toolchain}/include -include wavefront_size.h -include __clang_hip_runtime_wrapper.h)
endif()
