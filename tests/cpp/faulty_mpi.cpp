// Preloaded under gpupath-bench, this makes the real MPI misbehave on the last rank's sends of host memory.
//
// FAULTY_MPI_BYTES names the message size, and FAULTY_MPI_MODE one of: flip, truncate, error, hang, kill, crash, slow,
// or blocking-only, which fails MPI_Isend and leaves MPI_Send alone.
// FAULTY_MPI_RANKS_PER_NODE makes MPI claim that the ranks are on several nodes.
#include <mpi.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <list>
#include <string>
#include <vector>

namespace {

std::string setting(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

// Returns false if the call is to fail.
bool tamper(const void*& data, int& count, bool blocking) {
    int rank = 0;
    int ranks = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank != ranks - 1 || std::to_string(count) != setting("FAULTY_MPI_BYTES")) {
        return true;
    }
    const std::string mode = setting("FAULTY_MPI_MODE");
    if (mode == "flip") {
        static std::list<std::vector<char>> copies;
        const auto* bytes = static_cast<const char*>(data);
        std::vector<char>& copy = copies.emplace_back(bytes, bytes + count);
        copy[count / 2 + 5] ^= 1;
        data = copy.data();
    } else if (mode == "truncate") {
        --count;
    } else if (mode == "kill") {
        kill(getpid(), SIGKILL);
    } else if (mode == "crash") {
        kill(getpid(), SIGSEGV);
    } else if (mode == "slow") {
        usleep(600'000);
    } else if (mode == "hang") {
        sleep(600);
    }
    return mode != "error" && (blocking || mode != "blocking-only");
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Send(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    return tamper(data, count, true) ? PMPI_Send(data, count, type, peer, tag, comm) : MPI_ERR_OTHER;
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request* request) {
    return tamper(data, count, false) ? PMPI_Isend(data, count, type, peer, tag, comm, request) : MPI_ERR_OTHER;
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* part) {
    const std::string per_node = setting("FAULTY_MPI_RANKS_PER_NODE");
    int rank = 0;
    PMPI_Comm_rank(comm, &rank);
    return per_node.empty() ? PMPI_Comm_split_type(comm, type, key, info, part)
                            : PMPI_Comm_split(comm, rank / std::stoi(per_node), key, part);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
