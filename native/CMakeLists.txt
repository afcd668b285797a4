cmake_minimum_required(VERSION 3.18)
project(luce C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(GGML_SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/../vendor/llama.cpp/ggml)
set(LUCE_CPU_FLAGS -march=native CACHE STRING "The instruction set of the CPU kernels, ggml's and Luce's")

set(BUILD_SHARED_LIBS ON)
set(GGML_BACKEND_DL ON CACHE BOOL "")
# ggml refuses GGML_NATIVE beside loadable back ends, so its own choices are off and LUCE_CPU_FLAGS decides.
# Its graph capture is off because Luce captures a whole step, ggml's kernels included.
foreach(option NATIVE SSE42 AVX AVX2 BMI2 FMA F16C OPENMP CCACHE CUDA_GRAPHS CUDA_NCCL CUDA_FA)
  set(GGML_${option} OFF CACHE BOOL "")
endforeach()
set(GGML_LLAMAFILE ON CACHE BOOL "")
if(GGML_CUDA AND NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES native)
endif()
add_subdirectory(${GGML_SOURCE} ggml)
if(TARGET ggml-cpu)
  # GCC 12 gives hundreds of false warnings in its own AVX-512 headers, which would bury the build's progress.
  target_compile_options(ggml-cpu PRIVATE ${LUCE_CPU_FLAGS} -w)
endif()

include_directories(${CMAKE_CURRENT_SOURCE_DIR})
include_directories(SYSTEM ${GGML_SOURCE}/include ${GGML_SOURCE}/src)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Werror;-Wno-unknown-pragmas>")

file(GLOB CPU_SOURCES CONFIGURE_DEPENDS cpu/*.cpp)
add_library(luce-cpu OBJECT ${CPU_SOURCES})
target_compile_options(luce-cpu PRIVATE ${LUCE_CPU_FLAGS} -fopenmp-simd -fno-math-errno -fno-trapping-math)

file(GLOB ADDON_SOURCES CONFIGURE_DEPENDS addon/*.cpp)
add_library(luce MODULE ${ADDON_SOURCES} ${CMAKE_JS_SRC})
set_target_properties(luce PROPERTIES PREFIX "" SUFFIX .node)
target_include_directories(luce SYSTEM PRIVATE ${CMAKE_JS_INC} ../packages/ggml/node_modules/node-addon-api)
target_compile_definitions(luce PRIVATE NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_ADDON_API_CPP_EXCEPTIONS_ALL)
target_link_libraries(luce PRIVATE luce-cpu ggml ${CMAKE_JS_LIB} ${CMAKE_DL_LIBS})

add_subdirectory(gpu)

add_library(picky-backend MODULE testing/picky-backend.cpp)
target_link_libraries(picky-backend PRIVATE ggml)
