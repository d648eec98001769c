#include "benchmarks/suites/recording/store.hpp"

#include <doctest/doctest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "tests/cpp/random.hpp"

using namespace gpupath;
using namespace gpupath::recording;
namespace fs = std::filesystem;
using doctest::Contains;

namespace {

constexpr std::size_t block = 8192;
constexpr Header plan{.block = block, .blocks = 10, .channels = 1, .seed = 5, .started = 1'700'000'000};

struct Store {
    fs::path folder;
    fs::path data;
    fs::path index;
    Disk disk{{pageable_memory.allocate(4 * block), block}};

    Store() {
        std::string name = fs::temp_directory_path() / "gpupath-store-XXXXXX";
        folder = mkdtemp(name.data());
        data = folder / "volume-0001/channel-00.blocks";
        index = folder / "volume-0001/channel-00.index";
    }
    ~Store() {
        std::error_code ignored;
        fs::remove_all(folder, ignored);
    }
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;

    template <class Before>
    void run(Stage& stage, std::uint64_t blocks, Before before) {
        for (std::uint64_t started = 0; stage.done() < blocks;) {
            if (started < std::min(blocks, stage.done() + disk.ring().depth())) {
                before(started);
                stage.start(started++);
            }
        }
    }

    // Block n is filled with n + 1. Returns what was reported durable.
    std::vector<std::uint64_t> record(const Header& header = plan, bool finish = true, int sync_every = 0) {
        const Volume volume = create_volume(folder, header);
        std::vector<std::uint64_t> reports;
        {
            Writer writer(volume.channels[0], disk, std::chrono::seconds(sync_every),
                          [&](std::uint64_t durable) { reports.push_back(durable); });
            run(writer, header.blocks,
                [&](std::uint64_t n) { std::memset(disk.ring().slot(n).host, static_cast<int>(n + 1), block); });
            if (finish) {
                writer.finish();
            }
        }
        return reports;
    }

    std::uint64_t play() {
        const Volume volume = open_volume(folder, {});
        const Channel& channel = volume.channels[0];
        channel.need(channel.durable());
        // Its own, since a read that fails leaves others under way.
        Disk reads(disk.ring());
        std::uint64_t right = 0;
        Reader reader(channel, reads, [&](std::uint64_t n, const std::byte* bytes) {
            right += std::count(bytes, bytes + block, static_cast<std::byte>(n + 1)) == block ? 1 : 0;
        });
        run(reader, channel.durable(), [](std::uint64_t) {});
        return right;
    }

    [[nodiscard]] std::string torn_tail() const { return open_volume(folder, {}).channels[0].torn_tail(); }
    [[nodiscard]] std::string chosen(const VolumeQuery& query) const {
        return open_volume(folder, query).folder.filename();
    }
};

void flip(const fs::path& path, int offset) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(offset).get();
    file.seekp(offset).put(static_cast<char>(byte ^ 1));
}

Contains has(const std::string& text) { return Contains(text.c_str()); }

}  // namespace

TEST_CASE("a header with any changed bit is refused") {
    CHECK(decode(encode(plan), "f") == plan);
    for (std::size_t bit = 0; bit < 8 * header_bytes; ++bit) {
        HeaderBytes bytes = encode(plan);
        bytes[bit / 8] ^= std::byte{1} << (bit % 8);
        CHECK_THROWS_WITH(decode(bytes, "f"), Contains("damaged"));
    }
}

TEST_CASE("a sound header of a later version, or with impossible sizes, is refused for that") {
    const auto with = [](std::size_t word, std::uint64_t value) {
        HeaderBytes bytes = encode(plan);
        std::memcpy(&bytes[8 * word], &value, 8);
        value = checksum(std::span(bytes).first(72));
        std::memcpy(&bytes[72], &value, 8);
        return bytes;
    };
    CHECK_THROWS_WITH(decode(with(1, 2), "f"), Contains("format version 2"));
    CHECK_THROWS_WITH(decode(with(2, 2), "f"), Contains("content 2"));
    for (std::size_t word = 3; word <= 6; ++word) {
        CHECK_THROWS_WITH(decode(with(word, 1ULL << 62), "f"), Contains("sizes"));
        CHECK_THROWS_WITH(decode(with(word, word == 5 ? 1 : 0), "f"), Contains("sizes"));
    }
}

TEST_CASE("a changed byte of the data or the index is found, with its block") {
    Store store;
    const std::vector<std::uint64_t> reports = store.record();
    CHECK(std::ranges::is_sorted(reports));
    CHECK(reports.back() == 10);
    Random random;
    for (int trial = 0; trial < 12; ++trial) {
        const int number = trial < 2 ? 9 : random.between(0, 9);
        const fs::path& file = trial % 2 == 0 ? store.data : store.index;
        const int offset =
            trial % 2 == 0 ? number * 8192 + random.between(0, 8191) : 80 + number * 8 + random.between(0, 7);
        flip(file, offset);
        CHECK_THROWS_WITH(store.play(), has("block " + std::to_string(number) + " of " + store.data.string()));
        flip(file, offset);
    }
    CHECK(store.play() == 10);
    CHECK(store.torn_tail().empty());
}

TEST_CASE("wherever the index is cut, the blocks before play and the tail is named") {
    Store store;
    store.record();
    for (int size = 159; size >= 80; --size) {
        fs::resize_file(store.index, size);
        const std::uint64_t whole = (size - 80) / 8;
        CHECK(store.torn_tail().find("torn tail from block " + std::to_string(whole) + ":") != std::string::npos);
        CHECK((size % 29 != 0 || store.play() == whole));
    }
    fs::resize_file(store.index, 79);
    CHECK_THROWS_WITH(store.play(), Contains("is torn, so no block"));
}

TEST_CASE("a block that was written and not synced is not durable") {
    Store store;
    CHECK(store.record(plan, false, 1000).empty());
    CHECK(fs::file_size(store.data) == 10 * block);
    CHECK(store.play() == 0);
}

TEST_CASE("bytes after the last block are a torn tail, and missing ones an error") {
    Store store;
    store.record();
    fs::resize_file(store.data, 10 * block + 3);
    CHECK(store.torn_tail().find("3 bytes of data") != std::string::npos);
    CHECK(store.play() == 10);
    fs::resize_file(store.data, 10 * block - 1);
    CHECK_THROWS_WITH(store.play(), Contains("from block 9, though 10 were durable"));
}

TEST_CASE("direct writes leave nothing in the page cache, and others do") {
    Store store;
    store.record();
    const File file = File::open(store.data);
    void* mapped = mmap(nullptr, block, PROT_READ, MAP_SHARED, file.descriptor(), 0);
    std::array<unsigned char, 2> cached{};
    CHECK(mincore(mapped, 1, cached.data()) == 0);
    munmap(mapped, block);
    // Others may take the flag and cache all the same.
    if (const std::string type = file_system_of(store.folder); type == "ext4" || type == "xfs" || type == "tmpfs") {
        CHECK(((cached[0] & 1) != 0) == (type == "tmpfs"));
        CHECK((std::string(store.disk.io_mode(true)) == "buffered") == (type == "tmpfs"));
    }
    CHECK(file_system_of("/proc/self") == "proc");
}

TEST_CASE("volumes are numbered on, and chosen by what they hold") {
    Store store;
    CHECK_THROWS_WITH(store.play(), Contains("holds no recording"));
    create_volume(store.folder, {.block = block, .blocks = 4, .channels = 1});
    create_volume(store.folder, {.block = block, .blocks = 8, .channels = 2, .seed = 1});
    fs::rename(store.folder / "volume-0002", store.folder / "volume-0009");
    fs::create_directory(store.folder / "volume-12 copy");
    create_volume(store.folder, {.block = 2 * block, .blocks = 1, .channels = 2, .seed = 2});
    CHECK_THROWS_WITH(File::create(store.data), Contains("exists"));

    CHECK(store.chosen({}) == "volume-0010");
    CHECK(store.chosen({.volume = 9}) == "volume-0009");
    CHECK(store.chosen({.block = block}) == "volume-0009");
    CHECK(store.chosen({.streams = 1}) == "volume-0001");
    CHECK(store.chosen({.bytes = 4 * block}) == "volume-0001");
    CHECK(store.chosen({.bytes = 3 * block}) == "volume-0009");
    CHECK(open_volume(store.folder / "volume-0009", {}).channels.size() == 2);
    CHECK_THROWS_WITH(open_volume(store.folder, {.streams = 3}), Contains("--block 16K --streams 2 --bytes 16K"));
    CHECK_THROWS_WITH(open_volume(store.folder, {.volume = 2}), Contains("holds no volume 2"));

    fs::rename(store.folder / "volume-0010/channel-01.index", store.folder / "volume-0009/channel-01.index");
    CHECK_THROWS_WITH(open_volume(store.folder, {.volume = 9}), Contains("another recording"));
    CHECK_THROWS_WITH(open_volume(store.folder, {}), Contains("channel-01.index: No such file"));
    flip(store.folder / "volume-0010/channel-00.index", 30);
    CHECK_THROWS_WITH(open_volume(store.folder, {.streams = 1}), Contains("--volume picks another"));
}
