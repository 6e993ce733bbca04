find_package(pybind11 CONFIG REQUIRED)

# No link-time optimisation: it could move code between instruction sets.
pybind11_add_module(_kernels NO_EXTRAS bindings.cpp dispatch.cpp)
target_compile_options(_kernels PRIVATE -Wall -Wextra)

set(ALL_KERNELS
  baselines.cpp color.cpp convolve.cpp half_disc_dense.cpp half_disc_sparse.cpp kmeans.cpp
  network.cpp spectral.cpp suppress.cpp table.cpp)

function(add_instruction_set name sources)
  add_library(${name} OBJECT ${sources})
  target_compile_definitions(${name} PRIVATE PBFAST_ISA=${name})
  target_compile_options(${name} PRIVATE -Wall -Wextra
    -fno-math-errno -fno-trapping-math -ffp-contract=fast ${ARGN})
  target_link_libraries(_kernels PRIVATE ${name})
endfunction()

add_instruction_set(baseline "${ALL_KERNELS}")
check_cxx_source_compiles("#ifndef __x86_64__\n#error\n#endif\nint main() {}" TARGET_IS_X86_64)
if(TARGET_IS_X86_64)
  target_compile_definitions(_kernels PRIVATE PBFAST_X86_64)
  add_instruction_set(avx2 "${ALL_KERNELS}" -mavx2 -mfma)
  set(AVX512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_instruction_set(avx512 "${ALL_KERNELS}" ${AVX512})
  add_instruction_set(avx512vnni network.cpp ${AVX512} -mavx512vnni)
endif()

install(TARGETS _kernels DESTINATION pbfast/backends)
