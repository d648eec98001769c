// A store is a folder of volumes. A volume is one recording, with a channel for each stream.
#pragma once

#include <vector>

#include "benchmarks/suites/recording/channel.hpp"

namespace gpupath::recording {

struct Volume {
    std::filesystem::path folder;  // empty for scratch
    std::vector<Channel> channels;
};

// Makes the folder if need be, and throws unless it has room for this recording.
void prepare_store(const std::filesystem::path& store, const Header& header);
// The next of the store, with durable headers and no blocks.
Volume create_volume(const std::filesystem::path& store, const Header& header);
// The same with no names, so that it is gone once it is closed.
Volume scratch_volume(const std::filesystem::path& store, const Header& header);

// Which volume to play. A 0 matches any value.
struct VolumeQuery {
    std::uint64_t volume = 0;
    std::uint64_t block = 0;
    std::uint64_t streams = 0;
    std::uint64_t bytes = 0;
};

// The newest volume that matches the query exactly, or else the newest that holds at least that much. `store` may also
// be one volume.
Volume open_volume(const std::filesystem::path& store, const VolumeQuery& query);

}  // namespace gpupath::recording
