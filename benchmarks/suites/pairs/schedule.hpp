// A round-robin schedule: in each round, every member is paired with at most one other.
#pragma once

#include <vector>

namespace gpupath::pairs {

// The rounds to run: all of them for 0 partners, or that many, spread evenly.
std::vector<int> rounds_for(int members, int partners);
// -1 for the member that has no partner in this round.
int partner_in(int round, int member, int members);

}  // namespace gpupath::pairs
