// As `staged`, in chunks: one is copied from the GPU while the one before is sent and an earlier one is copied to the
// other GPU. An end in host memory gives its chunks to MPI as they are.
#include <algorithm>

#include "benchmarks/comm/paths/staging.hpp"
#include "benchmarks/comm/requests.hpp"
#include "benchmarks/harness/case.hpp"

namespace gpupath {
namespace {

constexpr std::size_t usual_chunk = std::size_t{512} * 1024;
constexpr std::size_t most_copies_ahead = 8;

struct Chunk {
    int peer;
    Buffer own;
    Buffer host;  // what MPI is given
    bool repeat;  // the chunk before has staged these bytes, for another peer
    std::size_t mark = 0;

    [[nodiscard]] bool copied() const { return own.kind->on_device && own.bytes > 0 && !repeat; }
};

// A buffer that goes to several peers is staged once, and each chunk goes to all of them before the next.
std::vector<Chunk> chunks_of(const std::vector<Message>& messages, std::size_t chunk, bool sent) {
    const std::vector<Buffer> hosts = staging_buffers(messages, pinned_memory);
    std::vector<Chunk> chunks;
    for (std::size_t first = 0, end = 1; first < messages.size(); first = end++) {
        while (sent && end < messages.size() && repeats(messages[end], messages[end - 1])) {
            ++end;
        }
        const Buffer& whole = messages[first].buffer;
        for (std::size_t offset = 0; offset == 0 || offset < whole.bytes; offset += chunk) {
            const std::size_t bytes = std::min(chunk, whole.bytes - offset);
            for (std::size_t i = first; i < end; ++i) {
                chunks.push_back(
                    {messages[i].peer, whole.slice(offset, bytes), hosts[first].slice(offset, bytes), i > first});
            }
        }
    }
    return chunks;
}

class Pipelined final : public Exchange {
  public:
    Pipelined(Team& team, const Messages& messages, std::size_t chunk)
        : team_(team),
          sends_(chunks_of(messages.sends, chunk, true)),
          receives_(chunks_of(messages.receives, chunk, false)),
          requests_(team) {
        for (const auto* chunks : {&sends_, &receives_}) {
            for (const Chunk& each : *chunks) {
                requests_.keep(each.host);
            }
        }
        const auto copies = static_cast<std::size_t>(std::ranges::count_if(sends_, &Chunk::copied));
        copied_.resize(std::min(copies, most_copies_ahead));
        if (copies > most_copies_ahead && std::ranges::any_of(receives_, &Chunk::copied)) {
            inward_.enable();
        }
    }

    void start(gpu::Stream& stream) override {
        copying_ = sent_ = copied_in_ = 0;
        inward_.follow(stream);
        for (Chunk& chunk : receives_) {
            if (!chunk.own.kind->on_device) {
                stream.wait();
            }
            chunk.mark = requests_.receive(chunk.host, chunk.peer);
        }
        while (sent_ < sends_.size()) {
            send_next(stream);
            // Polling for a stop message also lets MPI make progress on the sends.
            if (copied_in_ == receives_.size()) {
                team_.throw_if_peer_stopped();
            } else if (requests_.arrived(receives_[copied_in_].mark)) {
                copy_next_in(stream);
            }
        }
    }

    void wait(gpu::Stream& stream) override {
        while (copied_in_ < receives_.size()) {
            requests_.await_receives(receives_[copied_in_].mark);
            copy_next_in(stream);
        }
        requests_.await_all();
        inward_.wait();
        stream.wait();
    }

  private:
    gpu::Event& event_of(std::size_t chunk) { return copied_[chunk % copied_.size()]; }

    // Does nothing while its copy is still under way.
    void send_next(gpu::Stream& stream) {
        for (; copying_ < std::min(sends_.size(), sent_ + copied_.size()); ++copying_) {
            if (const Chunk& chunk = sends_[copying_]; chunk.copied()) {
                stream.copy(chunk.host.host, chunk.own.device, chunk.own.bytes);
                event_of(copying_).record(stream);
            }
        }
        const Chunk& chunk = sends_[sent_];
        if (chunk.copied() && !event_of(sent_).done()) {
            return;
        }
        if (!chunk.copied() && !chunk.repeat) {
            stream.wait();
        }
        requests_.send(chunk.host, chunk.peer);
        ++sent_;
    }

    void copy_next_in(gpu::Stream& stream) {
        if (const Chunk& chunk = receives_[copied_in_++]; chunk.copied()) {
            inward_.or_else(stream).copy(chunk.own.device, chunk.host.host, chunk.own.bytes);
        }
    }

    Team& team_;
    std::vector<Chunk> sends_;
    std::vector<Chunk> receives_;
    Requests requests_;
    std::vector<gpu::Event> copied_;
    SecondStream inward_;
    std::size_t copying_ = 0;
    std::size_t sent_ = 0;
    std::size_t copied_in_ = 0;
};

std::unique_ptr<Exchange> make(Team& team, const Messages& messages) {
    return std::make_unique<Pipelined>(team, messages, chunk_for(team, messages.tuning, usual_chunk));
}

// A launcher may pass GPUPATH_CHUNK to some nodes only.
void prepare(Case& c, const PathRequest& /*request*/) {
    const auto own = static_cast<double>(chunk_for(c.team(), {}, usual_chunk));
    if (const Team::Values extremes = c.team().maximum({own, -own}); extremes[0] != -extremes[1]) {
        throw Skip(SkipCode::unsupported, "GPUPATH_CHUNK differs between ranks, and both ends must cut alike",
                   "pass it on with mpirun -x GPUPATH_CHUNK");
    }
}

}  // namespace

extern const Path pipelined_path{.name = "pipelined",
                                 .host_copies = 1,
                                 .supports = staging_problem,
                                 .make = make,
                                 .prepare = prepare,
                                 .chunked = true};

}  // namespace gpupath
