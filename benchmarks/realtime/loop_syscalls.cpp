#include "benchmarks/realtime/loop_syscalls.hpp"

#include "benchmarks/realtime/loop.hpp"

namespace gpupath::realtime {

std::map<std::string, std::uint64_t> syscalls_of_loop(const LoopSpec& spec, int gpu_index, std::size_t cycles,
                                                      Nanoseconds period, Fault fault) {
    std::map<std::string, std::uint64_t> total;
    count_syscalls([&](SyscallCounter& counter) {
        if (spec.on_gpu()) {
            gpu::runtime().select(gpu_index);
        }
        const Law law(spec.rings);
        Loop loop(spec, law, make_driver(spec, law), cycles);
        std::map<std::string, std::uint64_t> since_mark;
        const auto mark = [&] { since_mark = counter.take(); };
        for (std::size_t left = cycles; left > 0;) {
            left -= loop.run_checked(
                            {.period = period, .cycles = std::min(left, loop.capacity()), .fault = fault, .mark = mark})
                        .size();
            for (const auto& [name, count] : since_mark) {
                total[name] += count;
            }
        }
    });
    return total;
}

}  // namespace gpupath::realtime
