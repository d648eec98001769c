#include "benchmarks/paths/requests.hpp"

#include <algorithm>
#include <iterator>

namespace gpupath {
namespace {

constexpr int data_tag = 1;
// MPI counts in int, so larger messages go in pieces.
constexpr std::size_t piece_bytes = std::size_t{1} << 30;
constexpr unsigned polls_between_alarm_checks = 4096;

template <class Post>
void in_pieces(const Buffer& buffer, std::vector<MPI_Request>& requests, Post post) {
    std::size_t offset = 0;
    do {
        const std::size_t bytes = std::min(piece_bytes, buffer.bytes - offset);
        post(buffer.data() + offset, static_cast<int>(bytes), &requests.emplace_back(MPI_REQUEST_NULL));
        offset += bytes;
    } while (offset < buffer.bytes);
}

void keep_open(const std::vector<MPI_Request>& from, std::vector<MPI_Request>& to) {
    std::ranges::copy_if(from, std::back_inserter(to), [](MPI_Request request) { return request != MPI_REQUEST_NULL; });
}

}  // namespace

Requests::~Requests() {
    if (!sends_.empty() || !receives_.empty()) {
        Abandoned& abandoned = team_.abandoned();
        keep_open(sends_, abandoned.sends);
        keep_open(receives_, abandoned.receives);
        std::ranges::move(memory_, std::back_inserter(abandoned.memory));
    }
}

void Requests::send(const Buffer& buffer, int peer) {
    in_pieces(buffer, sends_, [&](const std::byte* data, int bytes, MPI_Request* request) {
        check_mpi(MPI_Isend(data, bytes, MPI_BYTE, peer, data_tag, comm_, request), "MPI_Isend");
    });
}

std::size_t Requests::receive(const Buffer& buffer, int peer) {
    in_pieces(buffer, receives_, [&](std::byte* data, int bytes, MPI_Request* request) {
        check_mpi(MPI_Irecv(data, bytes, MPI_BYTE, peer, data_tag, comm_, request), "MPI_Irecv");
    });
    return receives_.size();
}

void Requests::await(MPI_Request* requests, std::size_t count) {
    unsigned polls = 0;
    const auto poll = [&](MPI_Request* first, std::size_t number) {
        for (int done = 0; number > 0 && done == 0;) {
            check_mpi(MPI_Testall(static_cast<int>(number), first, &done, MPI_STATUSES_IGNORE), "MPI_Testall");
            if (++polls % polls_between_alarm_checks == 0) {
                team_.throw_if_alarmed();
            }
        }
    };
    // Polling one request is cheaper than polling all, and the last is usually the last to complete.
    if (count > 0) {
        poll(requests + count - 1, 1);
        poll(requests, count - 1);
    }
}

void Requests::await_receives(std::size_t mark) {
    await(receives_.data() + received_, mark - received_);
    received_ = mark;
}

void Requests::await_all() {
    await_receives(receives_.size());
    await(sends_.data(), sends_.size());
    sends_.clear();
    receives_.clear();
    received_ = 0;
}

void Requests::send_now(const Buffer& buffer, int peer) {
    if (buffer.bytes <= piece_bytes) {
        check_mpi(MPI_Send(buffer.data(), static_cast<int>(buffer.bytes), MPI_BYTE, peer, data_tag, comm_), "MPI_Send");
    } else {
        send(buffer, peer);
        await_all();
    }
}

void Requests::receive_now(const Buffer& buffer, int peer) {
    if (buffer.bytes > piece_bytes) {
        receive(buffer, peer);
        await_all();
        return;
    }
    // With any tag, so that the peer's alarm also ends the wait.
    MPI_Status status;
    check_mpi(MPI_Recv(buffer.data(), static_cast<int>(buffer.bytes), MPI_BYTE, peer, MPI_ANY_TAG, comm_, &status),
              "MPI_Recv");
    if (status.MPI_TAG == Team::alarm_tag) {
        throw PeerStopped();
    }
}

}  // namespace gpupath
