#include "benchmarks/paths/exchange.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "benchmarks/harness/case.hpp"
#include "benchmarks/harness/mpi_info.hpp"
#include "benchmarks/memory/evidence.hpp"

namespace gpupath {

const std::vector<const Path*>& paths() {
    static const std::vector<const Path*> all{&direct_path, &staged_path, &staged_copy_path};
    return all;
}

Axis path_axis() {
    return {.name = "path", .help = "How bytes go between ranks", .defaults = "direct", .choices = names_in(paths())};
}

const Path& path_of(const Params& params) { return named(paths(), params.word("path")); }

const Path& need_path(Case& c, const MemoryKind& from, const MemoryKind& to, const std::vector<int>& peers) {
    const Path& path = path_of(c.params());
    skip_if(path.supports(from, to));
    need_memory(c, {&from, &to});

    std::set<std::string> localities;
    for (const int peer : peers) {
        localities.insert(c.world().locality(c.rank(), peer, from.on_device && to.on_device));
    }
    c.evidence("pml", selected_pml());
    c.evidence("transport", "unknown");
    c.evidence("locality", fmt::format("{}", fmt::join(localities, ",")));
    c.evidence("initiator", "host");
    return path;
}

}  // namespace gpupath
