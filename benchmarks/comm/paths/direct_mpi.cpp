#include "benchmarks/comm/paths/direct_mpi.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/comm/requests.hpp"
#include "benchmarks/platform/mpi_info.hpp"
#include "benchmarks/platform/ucx/intercept.hpp"

namespace gpupath {
namespace {

// One direction's messages, as the arrays that MPI takes.
class Described {
  public:
    explicit Described(const std::vector<Message>& messages) {
        for (const Message& message : messages) {
            const Layout& layout = message.layout;
            if (!layout.strided() && message.buffer.bytes > std::numeric_limits<int>::max()) {
                throw Skip(SkipCode::unsupported, "these MPI calls count in int, and a message has over 2 GiB",
                           "use --calls nonblocking");
            }
            peers.push_back(message.peer);
            buffers.push_back(message.buffer);
            counts.push_back(layout.strided() ? 1 : static_cast<int>(message.buffer.bytes));
            types.push_back(layout.strided() ? type_of(layout) : MPI_BYTE);
            check_mpi(MPI_Get_address(message.buffer.data(), &addresses.emplace_back()), "MPI_Get_address");
        }
    }
    ~Described() {
        for (MPI_Datatype& type : made_) {
            MPI_Type_free(&type);
        }
    }
    Described(const Described&) = delete;
    Described& operator=(const Described&) = delete;

    [[nodiscard]] int size() const { return static_cast<int>(peers.size()); }

    [[nodiscard]] MessageEnd end(int i) const {
        MPI_Count bytes = 0;
        MPI_Count lowest = 0;
        MPI_Count extent = 0;
        MPI_Type_size_x(types[i], &bytes);
        MPI_Type_get_true_extent_x(types[i], &lowest, &extent);
        return {static_cast<std::size_t>(bytes * counts[i]), buffers[i].kind->name, extent != bytes};
    }

    // Puts entry order[i] at i. An entry keeps its peer.
    void reorder(const std::vector<int>& order) {
        const auto apply = [&](auto& entries) {
            const auto before = entries;
            for (int i = 0; i < size(); ++i) {
                entries[i] = before[order[i]];
            }
        };
        apply(buffers);
        apply(counts);
        apply(types);
        apply(addresses);
    }

    std::vector<int> peers;
    std::vector<Buffer> buffers;
    std::vector<int> counts;
    std::vector<MPI_Datatype> types;
    std::vector<MPI_Aint> addresses;

  private:
    MPI_Datatype type_of(const Layout& layout) {
        MPI_Datatype type = MPI_BYTE;
        int length = layout.run_bytes;
        for (const auto& [count, stride] : layout.repeats) {
            check_mpi(MPI_Type_create_hvector(count, std::exchange(length, 1), stride, type, &type),
                      "MPI_Type_create_hvector");
            made_.push_back(type);
        }
        check_mpi(MPI_Type_commit(&made_.back()), "MPI_Type_commit");
        return made_.back();
    }

    std::vector<MPI_Datatype> made_;
};

struct Sides {
    explicit Sides(const Messages& messages) : sends(messages.sends), receives(messages.receives) {}

    Described sends;
    Described receives;
};

class DescribedExchange final : public Exchange {
  public:
    DescribedExchange(Team& team, const Messages& messages)
        : team_(team),
          comm_(team.messages()),
          calls_(messages.tuning.calls),
          sides_(std::make_shared<Sides>(messages)),
          requests_(calls_ == Calls::neighbour ? 1 : sends_.size() + receives_.size(), MPI_REQUEST_NULL) {
        if (calls_ == Calls::persistent) {
            post(MPI_Recv_init, MPI_Send_init, "MPI_Recv_init", "MPI_Send_init");
        } else if (calls_ == Calls::neighbour) {
            team.barrier();  // or a rank that has left the case would be missed
            check_mpi(MPI_Dist_graph_create_adjacent(comm_, receives_.size(), receives_.peers.data(), MPI_UNWEIGHTED,
                                                     sends_.size(), sends_.peers.data(), MPI_UNWEIGHTED, MPI_INFO_NULL,
                                                     0, &comm_),
                      "MPI_Dist_graph_create_adjacent");
            match_repeated_neighbours();
        }
    }

    ~DescribedExchange() override {
        if (under_way_) {
            abandon();
        } else if (calls_ == Calls::neighbour) {
            MPI_Comm_free(&comm_);
        } else if (calls_ == Calls::persistent) {
            for (MPI_Request& request : requests_) {
                MPI_Request_free(&request);
            }
        }
    }

    void start(gpu::Stream& stream) override {
        stream.wait();
        under_way_ = true;
        if (calls_ == Calls::neighbour) {
            check_mpi(
                MPI_Ineighbor_alltoallw(MPI_BOTTOM, sends_.counts.data(), sends_.addresses.data(), sends_.types.data(),
                                        MPI_BOTTOM, receives_.counts.data(), receives_.addresses.data(),
                                        receives_.types.data(), comm_, requests_.data()),
                "MPI_Ineighbor_alltoallw");
        } else if (calls_ == Calls::nonblocking) {
            post(MPI_Irecv, MPI_Isend, "MPI_Irecv", "MPI_Isend");
        } else if (!requests_.empty()) {
            check_mpi(MPI_Startall(static_cast<int>(requests_.size()), requests_.data()), "MPI_Startall");
        }
        if (std::exchange(noting_, false)) {
            // The flag of the latest call is logged for all messages. That is valid only with this PML, which passes
            // every message to UCX.
            if (selected_pml() != "ucx") {
                ucx::forget_flags();
            }
            for (int i = 0; i < receives_.size(); ++i) {
                note_receive(team_, receives_.peers[i], receives_.end(i));
            }
            for (int i = 0; i < sends_.size(); ++i) {
                note_send(team_, sends_.peers[i], sends_.end(i));
            }
        }
    }

    void wait(gpu::Stream& /*stream*/) override {
        await(team_, requests_);
        under_way_ = false;
    }

  private:
    // Open MPI delivers several messages from one neighbour in order, and MVAPICH in reverse. So a first exchange sends
    // each message's index among those to its peer, and the receives are reordered to match.
    void match_repeated_neighbours() {
        std::vector<int> places(sends_.size());
        for (int i = 0; i < sends_.size(); ++i) {
            places[i] = static_cast<int>(std::count(sends_.peers.begin(), sends_.peers.begin() + i, sends_.peers[i]));
        }
        const std::size_t most = std::max({sends_.size(), receives_.size(), 1});
        const std::vector<int> ones(most, 1);
        const std::vector<MPI_Datatype> ints(most, MPI_INT);
        std::vector<MPI_Aint> offsets(most);
        for (std::size_t i = 0; i < most; ++i) {
            offsets[i] = static_cast<MPI_Aint>(i * sizeof(int));
        }
        std::vector<int> order(receives_.size());
        check_mpi(MPI_Ineighbor_alltoallw(places.data(), ones.data(), offsets.data(), ints.data(), order.data(),
                                          ones.data(), offsets.data(), ints.data(), comm_, requests_.data()),
                  "MPI_Ineighbor_alltoallw");
        check_mpi(MPI_Wait(requests_.data(), MPI_STATUS_IGNORE), "MPI_Wait");

        std::map<int, std::vector<int>> from;
        for (int i = 0; i < receives_.size(); ++i) {
            from[receives_.peers[i]].push_back(i);
        }
        for (int i = 0; i < receives_.size(); ++i) {
            order[i] = from[receives_.peers[i]].at(order[i]);
        }
        receives_.reorder(order);
    }

    template <class Receive, class Send>
    void post(Receive receive, Send send, const char* receive_name, const char* send_name) {
        MPI_Request* request = requests_.data();
        for (int i = 0; i < receives_.size(); ++i) {
            check_mpi(receive(receives_.buffers[i].data(), receives_.counts[i], receives_.types[i], receives_.peers[i],
                              data_tag, comm_, request++),
                      receive_name);
        }
        for (int i = 0; i < sends_.size(); ++i) {
            check_mpi(send(sends_.buffers[i].data(), sends_.counts[i], sends_.types[i], sends_.peers[i], data_tag,
                           comm_, request++),
                      send_name);
        }
    }

    void abandon() {
        if (calls_ == Calls::neighbour) {
            // A collective cannot be cancelled, and may use its buffers and arrays at any later time.
            static auto* const for_ever = new std::vector<std::shared_ptr<Sides>>;
            for_ever->push_back(sides_);
            return;
        }
        Abandoned& abandoned = team_.abandoned();
        abandoned.memory.push_back(sides_);
        for (int i = 0; i < static_cast<int>(requests_.size()); ++i) {
            int done = 0;
            if (MPI_Test(&requests_[i], &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0) {
                (i < receives_.size() ? abandoned.receives : abandoned.sends).push_back(requests_[i]);
            }
        }
    }

    Team& team_;
    MPI_Comm comm_;
    Calls calls_;
    std::shared_ptr<Sides> sides_;
    Described& sends_ = sides_->sends;
    Described& receives_ = sides_->receives;
    std::vector<MPI_Request> requests_;
    bool under_way_ = false;
    bool noting_ = true;
};

}  // namespace

std::unique_ptr<Exchange> make_described_exchange(Team& team, const Messages& messages) {
    return std::make_unique<DescribedExchange>(team, messages);
}

}  // namespace gpupath
