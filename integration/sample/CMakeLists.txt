cmake_minimum_required(VERSION 3.21)
project(wave LANGUAGES HIP)
set(CMAKE_HIP_STANDARD 17)

find_package(hipskip REQUIRED)

add_executable(wave wave.hip)
target_link_libraries(wave PRIVATE hipskip::hipskip)

add_executable(wave_by_hand wave_by_hand.hip)
