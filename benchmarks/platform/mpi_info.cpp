#include "benchmarks/platform/mpi_info.hpp"

#include <dlfcn.h>
#include <mpi.h>
#include <strings.h>

#include <array>
#include <filesystem>
#include <sstream>
#include <string_view>

#include "benchmarks/base/environment.hpp"

namespace gpupath {
namespace {

// The first line, up to a comma, with its white space folded.
std::string headline(const std::string& version) {
    std::istringstream words(version.substr(0, version.find_first_of(",\n")));
    std::string name;
    for (std::string word; words >> word;) {
        name += (name.empty() ? "" : " ") + word;
    }
    return name;
}

// The start of Open MPI's mca_base_component_t, the same in versions 2 to 5.
struct Component {
    std::array<int, 3> mca_version;
    std::array<char, 16> project;
    std::array<int, 3> project_version;
    std::array<char, 32> framework;
    std::array<int, 3> framework_version;
    std::array<char, 64> name;
};

}  // namespace

MpiLibrary mpi_library() {
    std::string version(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    MPI_Get_library_version(version.data(), &length);
    MpiLibrary library{.name = headline(version.substr(0, version.find('\0'))), .path = {}};

    if (Dl_info info{}; dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &info) != 0) {
        std::error_code ignored;
        const auto path = std::filesystem::weakly_canonical(info.dli_fname, ignored);
        library.path = path;
        library.bundled = std::filesystem::exists(path.parent_path() / "../etc/gpupath-bundled", ignored);
    }
    return library;
}

std::string selected_pml() {
    const auto* component = static_cast<const Component*>(dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component"));
    if (component == nullptr || std::string_view(component->framework.data(), 4) != std::string_view("pml\0", 4)) {
        return "unknown";
    }
    return component->name.data();
}

bool reports_cuda_support() {
    const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
    return query != nullptr ? query() == 1 : set_to_one("MPICH_GPU_SUPPORT_ENABLED") || set_to_one("MV2_USE_CUDA");
}

bool cuda_support_turned_off() {
    const auto* built = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_built_with_cuda_support"));
    return built != nullptr && *built && !reports_cuda_support();
}

MaybeSkip cuda_awareness_problem() {
    if (set_to_one("GPUPATH_CUDA_AWARE") || reports_cuda_support()) {
        return {};
    }
    return SkipReason{SkipCode::not_cuda_aware,
                      mpi_library().name + " reports no CUDA support, so device pointers cannot go to it",
                      cuda_support_turned_off()
                          ? "opal_cuda_support is 0, so set OMPI_MCA_opal_cuda_support=1, or use a staged path"
                          : "use a staged path or a CUDA-aware MPI, or set GPUPATH_CUDA_AWARE=1 if you know better"};
}

bool may_use_ucx() {
    const std::string pml = selected_pml();
    return pml == "ucx" || (pml == "unknown" && dlsym(RTLD_DEFAULT, "ucp_init_version") != nullptr);
}

bool ucx_caches_memory_types() {
    const std::string setting = variable("UCX_MEMTYPE_CACHE");
    for (const char* off : {"n", "no", "0", "off"}) {
        if (strcasecmp(setting.c_str(), off) == 0) {
            return false;
        }
    }
    return may_use_ucx();
}

int launcher_rank() { return first_number({"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}, 0); }

int launcher_local_rank() {
    // Slurm's comes last, since under mpirun it is the launcher daemon's.
    return first_number({"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                         "PALS_LOCAL_RANKID", "SLURM_LOCALID"},
                        -1);
}

}  // namespace gpupath
