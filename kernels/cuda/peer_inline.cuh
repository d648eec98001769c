// The ping-pong of a message so short that it travels within the signals.
#pragma once

#include "kernels/cuda/peer.cuh"

namespace gpupath::kernels {

// Each thread carries 4 bytes, and the first also carries an empty message. Buffers are aligned to 4 bytes.
// A trip is so short that even computing its addresses would show, so only `Strided` ones do.
template <class Peers, bool Strided>
__global__ void inline_ping_pong_kernel(Endpoint endpoint, PingPong side) {
    const Link link = *endpoint.links;
    const unsigned offset = 4 * threadIdx.x;
    const unsigned bytes = offset < side.out.bytes ? min(4U, static_cast<unsigned>(side.out.bytes) - offset) : 0;
    const bool carries = bytes > 0 || threadIdx.x == 0;

    const auto send = [&](const std::byte* from, unsigned tag) {
        unsigned payload = bytes == 4 ? __ldcg(reinterpret_cast<const unsigned*>(from + offset)) : 0;
        for (unsigned i = 0; i < bytes % 4; ++i) {
            payload |= static_cast<unsigned>(from[offset + i]) << (8 * i);
        }
        if (carries) {
            Peers::post(link.theirs->inline_words[threadIdx.x], static_cast<std::uint64_t>(tag) << 32 | payload,
                        link.peer);
        }
    };
    const auto receive = [&](std::byte* in, unsigned tag) {
        std::uint64_t word = 0;
        const bool going = !carries || spin_until(endpoint, [&] {
            word = Peers::peek(link.own->inline_words[threadIdx.x]);
            return word >> 32 == tag;
        });
        if (bytes == 4) {
            uncached(*reinterpret_cast<unsigned*>(in + offset)) = static_cast<unsigned>(word);
        }
        for (unsigned i = 0; i < bytes % 4; ++i) {
            in[offset + i] = static_cast<std::byte>(word >> (8 * i));
        }
        return __syncthreads_and(going ? 1 : 0) != 0;
    };

    for (unsigned trip = 1; trip <= side.trips; ++trip) {
        const auto tag = static_cast<unsigned>(endpoint.use + trip - 1);
        const std::size_t shift = static_cast<std::size_t>(Strided) * (trip - 1) * side.stride;
        if (!side.initiates && !receive(side.in + shift, tag)) {
            return;
        }
        send((trip == side.trips ? side.last_from : side.out.from) + shift, tag);
        if (side.initiates && !receive(side.in + shift, tag)) {
            return;
        }
    }
}

template <class Peers>
void launch_inline_ping_pong(const Endpoint& endpoint, const PingPong& side, StreamHandle stream) {
    const auto kernel = side.stride == 0 ? inline_ping_pong_kernel<Peers, false> : inline_ping_pong_kernel<Peers, true>;
    kernel<<<1, std::max(1U, ceil_div(side.out.bytes, 4)), 0, stream>>>(endpoint, side);
}

}  // namespace gpupath::kernels
