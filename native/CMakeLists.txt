cmake_minimum_required(VERSION 3.18)
project(luce C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(GGML_SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/../vendor/llama.cpp/ggml)
set(LUCE_CPU_FLAGS -march=native CACHE STRING "The instruction set of the CPU kernels, ggml's and Luce's")
option(LUCE_PORTABLE "Build for any x86-64 machine, with CPU kernels for several instruction sets")
option(LUCE_DEVELOPMENT "Treat warnings as errors, and build the emulator and the back end that tests use")

if(LUCE_PORTABLE)
  set(LUCE_CPU_FLAGS "")
  set(GGML_CPU ON CACHE BOOL "")
  set(GGML_CPU_ALL_VARIANTS ${GGML_CPU})
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
  set(CMAKE_INSTALL_RPATH $ORIGIN)
  # The makers' installers put their libraries here, and don't always tell the loader.
  if(GGML_HIP)
    list(APPEND CMAKE_INSTALL_RPATH /opt/rocm/lib)
  elseif(GGML_CUDA)
    list(APPEND CMAKE_INSTALL_RPATH /usr/local/cuda/lib64)
  endif()
endif()

set(BUILD_SHARED_LIBS ON)
set(GGML_BACKEND_DL ON CACHE BOOL "")
# ggml refuses GGML_NATIVE beside loadable back ends, so its own choices are off and LUCE_CPU_FLAGS decides.
# Its graph capture is off because Luce captures a whole step, ggml's kernels included.
foreach(option NATIVE SSE42 AVX AVX2 BMI2 FMA F16C OPENMP CCACHE CUDA_GRAPHS HIP_GRAPHS CUDA_NCCL CUDA_FA)
  set(GGML_${option} OFF CACHE BOOL "")
endforeach()
set(GGML_LLAMAFILE ON CACHE BOOL "")
if(GGML_CUDA AND NOT CMAKE_CUDA_ARCHITECTURES)
  if(CMAKE_VERSION VERSION_LESS 3.24)
    message(FATAL_ERROR "Finding this machine's CUDA architecture needs CMake 3.24, and this is ${CMAKE_VERSION}. Upgrade "
                        "CMake, or name the architecture, as with LUCE_CMAKE_OPTIONS=CMAKE_CUDA_ARCHITECTURES=86")
  endif()
  set(CMAKE_CUDA_ARCHITECTURES native)
endif()
add_subdirectory(${GGML_SOURCE} ggml)

# GCC 12 gives hundreds of false warnings in its own AVX-512 headers, which would bury the build's progress.
get_directory_property(CPU_BACKENDS DIRECTORY ${GGML_SOURCE}/src BUILDSYSTEM_TARGETS)
list(FILTER CPU_BACKENDS INCLUDE REGEX ^ggml-cpu)
list(FILTER CPU_BACKENDS EXCLUDE REGEX -feats$)
foreach(backend ${CPU_BACKENDS})
  target_compile_options(${backend} PRIVATE ${LUCE_CPU_FLAGS} -w)
endforeach()
# GCC 12's _tile_loadconfig claims to read 8 of its 64 bytes, so the stores of the tiles' shapes are dropped as dead, and
# the first AMX product is an illegal instruction.
set_source_files_properties(${GGML_SOURCE}/src/ggml-cpu/amx/mmq.cpp DIRECTORY ${GGML_SOURCE}/src PROPERTIES
                            COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-dse;-fno-dse>")

include_directories(${CMAKE_CURRENT_SOURCE_DIR})
include_directories(SYSTEM ${GGML_SOURCE}/include ${GGML_SOURCE}/src)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-unknown-pragmas;$<$<BOOL:${LUCE_DEVELOPMENT}>:-Werror>>")

file(GLOB CPU_SOURCES CONFIGURE_DEPENDS cpu/*.cpp)
# A value passes through one of several copies of the same formula in this, and all copies must round alike.
set_source_files_properties(cpu/conv.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
function(add_cpu_kernels name kind)
  add_library(${name} ${kind} ${CPU_SOURCES})
  target_compile_options(${name} PRIVATE ${ARGN} -fvisibility=hidden -fopenmp-simd -fno-math-errno -fno-trapping-math)
  target_link_libraries(${name} PRIVATE ggml-base)
endfunction()
add_cpu_kernels(luce-cpu OBJECT ${LUCE_CPU_FLAGS})

file(GLOB ADDON_SOURCES CONFIGURE_DEPENDS addon/*.cpp)
add_library(luce MODULE ${ADDON_SOURCES})
set_target_properties(luce PROPERTIES PREFIX "" SUFFIX .node)
target_include_directories(luce SYSTEM PRIVATE ${CMAKE_JS_INC} ${NODE_ADDON_API})
target_compile_definitions(luce PRIVATE NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_ADDON_API_CPP_EXCEPTIONS_ALL
                                        NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
target_link_libraries(luce PRIVATE luce-cpu ggml ${CMAKE_DL_LIBS})
target_link_options(luce PRIVATE $<$<PLATFORM_ID:Darwin>:-undefined dynamic_lookup>)

if(GGML_CPU_ALL_VARIANTS)
  add_cpu_kernels(luce-cpu-v3 MODULE -march=x86-64-v3)
  add_cpu_kernels(luce-cpu-v4 MODULE -march=x86-64-v4)
  target_compile_definitions(luce PRIVATE LUCE_CPU_VARIANTS)
endif()

add_subdirectory(gpu)

if(LUCE_DEVELOPMENT)
  add_library(picky-backend MODULE testing/picky-backend.cpp)
  target_link_libraries(picky-backend PRIVATE ggml)
  add_executable(rocm-installation testing/rocm-installation.cpp)
endif()
