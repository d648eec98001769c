// The timed kernels of cuda_stencil(), which have files of their own.
#pragma once

#include "kernels/stencil.hpp"

namespace gpupath::kernels {

void cuda_step_in(const Boxes&, void* next, const void* field, Block, StreamHandle);
void cuda_pack(void* field, Block, const Faces&, StreamHandle);
void cuda_unpack(void* field, Block, const Faces&, StreamHandle);

}  // namespace gpupath::kernels
