// A round-robin tournament: in each round, every member meets at most one other.
#pragma once

#include <vector>

namespace gpupath::pairs {

// The rounds to play: all of them for 0 partners, or that many, spread evenly.
std::vector<int> rounds_for(int members, int partners);
// -1 for the one who sits the round out.
int partner_in(int round, int member, int members);

}  // namespace gpupath::pairs
