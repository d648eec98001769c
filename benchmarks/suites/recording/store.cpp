#include "benchmarks/suites/recording/store.hpp"

#include <fmt/format.h>

#include <charconv>
#include <map>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/base/units.hpp"

namespace gpupath::recording {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view volume_prefix = "volume-";

fs::path channel_file(const fs::path& volume, std::uint64_t channel, const char* suffix) {
    return volume / fmt::format("channel-{:02}.{}", channel, suffix);
}

void check(const std::error_code& error, const char* verb, const fs::path& path) {
    if (error) {
        throw Failure(FailureCode::error, fmt::format("cannot {} {}: {}", verb, path.string(), error.message()),
                      "check --store");
    }
}

// By number, the newest first.
using Folders = std::map<std::uint64_t, fs::path, std::greater<>>;

Folders volumes_in(const fs::path& store) {
    Folders folders;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(store, error)) {
        const std::string name = entry.path().filename();
        const char* end = name.data() + name.size();
        if (std::uint32_t number = 0; name.starts_with(volume_prefix) &&
                                      std::from_chars(&name[volume_prefix.size()], end, number).ptr == end &&
                                      number > 0) {
            folders[number] = entry.path();
        }
    }
    check(error, "read the store", store);
    return folders;
}

Channel begin_channel(File data, File index, const Header& header) {
    data.prefer_direct();
    index.write(encode(header), 0);
    index.sync();
    return {std::move(data), std::move(index), header};
}

Channel open_channel(const fs::path& volume, std::uint64_t number) {
    File index = File::open(channel_file(volume, number, "index"));
    if (index.size() < header_bytes) {
        throw std::runtime_error(fmt::format("the header of {} is torn, so no block of it is durable", index.name()));
    }
    HeaderBytes bytes{};
    index.read(bytes, 0);
    const Header header = decode(bytes, index.name());
    File data = File::open(channel_file(volume, number, "blocks"));
    data.prefer_direct();
    return {std::move(data), std::move(index), header};
}

bool holds(const Header& h, const VolumeQuery& query) {
    return (query.block == 0 || query.block == h.block) && query.streams <= h.channels &&
           query.bytes <= h.blocks * h.block && query.bytes % h.block == 0;
}

bool is_just(const Header& h, const VolumeQuery& query) {
    return holds(h, query) && (query.streams == 0 || query.streams == h.channels) &&
           (query.bytes == 0 || query.bytes == h.blocks * h.block);
}

// A volume whose header cannot be read may be the one that is meant, so it is never passed over.
fs::path choose(const Folders& folders, const VolumeQuery& query) {
    for (const auto suits : {is_just, holds}) {
        for (const auto& [number, folder] : folders) {
            try {
                if (suits(open_channel(folder, 0).header, query)) {
                    return folder;
                }
            } catch (const std::runtime_error& error) {
                auto [code, cause, cure] = reason_of(error);
                if (folders.size() > 1) {
                    cure += cure.empty() ? "--volume picks another" : "; --volume picks another";
                }
                throw Failure(code, cause, cure);
            }
        }
    }
    const fs::path& newest = folders.begin()->second;
    const Header h = open_channel(newest, 0).header;
    throw Failure(
        FailureCode::error,
        fmt::format("no recording has these blocks, streams and bytes: {} has --block {} --streams {} --bytes {}",
                    newest.string(), format_size(static_cast<std::int64_t>(h.block)), h.channels,
                    format_size(static_cast<std::int64_t>(h.blocks * h.block))),
        "leave those flags out to play it as it is");
}

}  // namespace

void prepare_store(const fs::path& store, const Header& header) {
    std::error_code error;
    if (fs::create_directories(store, error)) {
        sync_folder(store / "..");
    }
    check(error, "make the store", store);
    const fs::space_info space = fs::space(store, error);
    const std::uint64_t needed = header.channels * (header_bytes + header.blocks * (header.block + checksum_bytes));
    // Some file systems give no size.
    if (!error && space.capacity > 0 && space.available < needed) {
        throw Failure(
            FailureCode::error,
            fmt::format("the disk of {} is too full: there is no space for {}, only for {}", store.string(),
                        format_bytes(static_cast<double>(needed)), format_bytes(static_cast<double>(space.available))),
            "make room, or choose fewer --bytes or another --store");
    }
}

Volume create_volume(const fs::path& store, const Header& header) {
    const Folders folders = volumes_in(store);
    Volume volume;
    // Another run may take a number first.
    for (std::uint64_t number = folders.empty() ? 1 : folders.begin()->first + 1;; ++number) {
        volume.folder = store / fmt::format("{}{:04}", volume_prefix, number);
        std::error_code error;
        if (fs::create_directory(volume.folder, error)) {
            break;
        }
        check(error, "make", volume.folder);
    }
    for (std::uint64_t channel = 0; channel < header.channels; ++channel) {
        File data = File::create(channel_file(volume.folder, channel, "blocks"));
        File index = File::create(channel_file(volume.folder, channel, "index"));
        volume.channels.push_back(begin_channel(std::move(data), std::move(index), header.of_channel(channel)));
    }
    sync_folder(volume.folder);
    sync_folder(store);
    return volume;
}

Volume scratch_volume(const fs::path& store, const Header& header) {
    Volume volume;
    for (std::uint64_t channel = 0; channel < header.channels; ++channel) {
        volume.channels.push_back(
            begin_channel(File::scratch(store), File::scratch(store), header.of_channel(channel)));
    }
    return volume;
}

Volume open_volume(const fs::path& store, const VolumeQuery& query) {
    Folders folders = volumes_in(store);
    if (folders.empty() && fs::exists(channel_file(store, 0, "index"))) {
        folders[query.volume] = store;
    }
    std::erase_if(folders, [&](const auto& entry) { return query.volume != 0 && entry.first != query.volume; });
    if (folders.empty()) {
        throw Failure(FailureCode::error,
                      fmt::format("{} holds no {}", store.string(),
                                  query.volume == 0 ? "recording" : fmt::format("volume {}", query.volume)),
                      "make one with gpupath-bench record --store");
    }
    Volume volume{choose(folders, query), {}};
    const Header first = open_channel(volume.folder, 0).header;
    for (std::uint64_t number = 0; number < (query.streams == 0 ? first.channels : query.streams); ++number) {
        const Channel& channel = volume.channels.emplace_back(open_channel(volume.folder, number));
        if (channel.header != first.of_channel(number)) {
            throw std::runtime_error(channel.index.name() + " belongs to another channel or another recording");
        }
    }
    return volume;
}

}  // namespace gpupath::recording
