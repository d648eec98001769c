#include "benchmarks/harness/mpi_info.hpp"

#include <dlfcn.h>
#include <mpi.h>
#include <strings.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string_view>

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

bool set_to_one(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && std::string_view(value) == "1";
}

int first_number(std::initializer_list<const char*> variables, int otherwise) {
    for (const char* variable : variables) {
        if (const char* number = std::getenv(variable); number != nullptr) {
            return static_cast<int>(std::strtol(number, nullptr, 10));
        }
    }
    return otherwise;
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

std::string cuda_awareness_problem() {
    if (set_to_one("GPUPATH_CUDA_AWARE")) {
        return {};
    }
    const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
    if (query != nullptr ? query() == 1 : set_to_one("MPICH_GPU_SUPPORT_ENABLED") || set_to_one("MV2_USE_CUDA")) {
        return {};
    }
    return mpi_library().name +
           " reports no CUDA support, so device pointers cannot go to it; use a staged path or a CUDA-aware MPI "
           "(Open MPI may need OMPI_MCA_opal_cuda_support=1), or set GPUPATH_CUDA_AWARE=1 if you know better";
}

bool ucx_caches_memory_types() {
    const char* setting = std::getenv("UCX_MEMTYPE_CACHE");
    for (const char* off : {"n", "no", "0", "off"}) {
        if (setting != nullptr && strcasecmp(setting, off) == 0) {
            return false;
        }
    }
    const std::string pml = selected_pml();
    return pml == "ucx" || (pml == "unknown" && dlsym(RTLD_DEFAULT, "ucp_init_version") != nullptr);
}

int launcher_rank() { return first_number({"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}, 0); }

int launcher_local_rank() {
    // Slurm's comes last, since under mpirun it is the launcher daemon's.
    return first_number({"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                         "PALS_LOCAL_RANKID", "SLURM_LOCALID"},
                        -1);
}

}  // namespace gpupath
