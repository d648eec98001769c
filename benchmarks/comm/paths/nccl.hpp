#pragma once

namespace gpupath {

// Ends the communicator that the cases of the `nccl` path share.
void close_nccl();

}  // namespace gpupath
