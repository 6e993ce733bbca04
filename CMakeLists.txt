cmake_minimum_required(VERSION 3.18)
project(pbfast LANGUAGES C CXX)

option(PBFAST_KERNELS "Build the C++ kernels; without them, numba runs" ON)
option(PBFAST_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

if(PBFAST_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=address,undefined)
endif()

function(cython_module package name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/pbfast/${package}/${name}.pyx)
  add_custom_command(
    OUTPUT ${name}.c DEPENDS ${source} VERBATIM
    COMMAND Python::Interpreter -m cython ${source} -o ${name}.c)
  Python_add_library(${name} MODULE WITH_SOABI ${name}.c)
  install(TARGETS ${name} DESTINATION pbfast/${package})
endfunction()

cython_module(scoring _matching)
cython_module(segmentation _watershed)
cython_module(segmentation _merging)
cython_module(segmentation _linking)

include(CheckCXXSourceCompiles)
check_cxx_source_compiles(
  "#include \"${CMAKE_CURRENT_SOURCE_DIR}/csrc/vector.hpp\"\nint main() {}" HAVE_VECTOR_EXTENSIONS)
if(HAVE_VECTOR_EXTENSIONS AND PBFAST_KERNELS)
  add_subdirectory(csrc)
elseif(PBFAST_KERNELS)
  message(WARNING "No GCC or Clang vector extensions: building without the C++ kernels; numba will run")
endif()
