#pragma once

// Compiles a function of plain loops for each width of vector. The loader picks the widest that the CPU has.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define GPUPATH_WIDE __attribute__((target_clones("avx512f", "avx2", "default"), flatten))
#else
#define GPUPATH_WIDE
#endif
