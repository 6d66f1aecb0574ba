# Also a project of its own, for a site that builds it against its own Slurm:
#   cmake -S schedulers/libslurm -B module -DCMAKE_PREFIX_PATH=/opt/slurm && cmake --build module
cmake_minimum_required(VERSION 3.16)
project(slurm-bridge-libslurm LANGUAGES CXX)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(alone TRUE)
endif()
find_path(SLURM_INCLUDE slurm/slurm.h)
find_library(SLURM_LIBRARY slurm)
if(NOT SLURM_INCLUDE OR NOT SLURM_LIBRARY)
  if(alone)
    message(FATAL_ERROR "slurm/slurm.h and libslurm were not found: give Slurm's prefix in CMAKE_PREFIX_PATH")
  endif()
  message(STATUS "Without Slurm's headers the libslurm module is left out, and the views use Slurm's commands")
  return()
endif()

add_library(libslurm-module MODULE module.cpp)
target_compile_features(libslurm-module PRIVATE cxx_std_17)
target_compile_options(libslurm-module PRIVATE -Wall -Wextra $<$<NOT:$<CONFIG:Debug>>:-O2>)
target_include_directories(libslurm-module SYSTEM PRIVATE ${SLURM_INCLUDE})
target_link_libraries(libslurm-module PRIVATE ${SLURM_LIBRARY})
set_target_properties(libslurm-module PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/slurm-bridge)
install(TARGETS libslurm-module DESTINATION lib/slurm-bridge)
