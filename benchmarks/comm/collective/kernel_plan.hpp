// What one rank's kernel does in a collective call.
#pragma once

#include <variant>
#include <vector>

#include "benchmarks/platform/collective_call.hpp"
#include "kernels/peer_collective.hpp"

namespace gpupath {

// One member's operands, at the addresses that this rank has for them.
struct MappedOperands {
    std::byte* input;
    std::byte* output;
};

using KernelPlan = std::variant<kernels::Mail, kernels::Fold, kernels::Shuffle>;

// Whether the call is small enough to go through the mailboxes.
bool goes_by_mail(const CollectiveCall& call, int members);

// Only this rank's own operands are used if the call goes by mail.
KernelPlan plan_kernel(const CollectiveCall& call, int rank, const std::vector<MappedOperands>& operands);

}  // namespace gpupath
