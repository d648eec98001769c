#include "benchmarks/base/errors.hpp"
#include "benchmarks/comm/link/worker.hpp"

namespace gpupath::ucx {

std::unique_ptr<Worker> open_worker(const std::string& /*device*/) {
    throw Skip(SkipCode::missing_library, "this build found no headers of UCX 1.16 or later (ucp/api/ucp.h)",
               "install them, name their prefix in CMAKE_PREFIX_PATH and build again");
}

}  // namespace gpupath::ucx
