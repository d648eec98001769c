#include "benchmarks/suites/pairs/schedule.hpp"

namespace gpupath::pairs {
namespace {

// The circle method: an odd number of members rotate. With an even number, the last stays fixed and is paired with the
// one left over.
int circle_of(int members) { return members % 2 == 1 ? members : members - 1; }

}  // namespace

std::vector<int> rounds_for(int members, int partners) {
    const int all = circle_of(members);
    std::vector<int> rounds(partners == 0 || partners > all ? all : partners);
    for (std::size_t i = 0; i < rounds.size(); ++i) {
        rounds[i] = static_cast<int>(i * all / rounds.size());
    }
    return rounds;
}

int partner_in(int round, int member, int members) {
    const int circle = circle_of(members);
    if (member == circle) {
        return round;
    }
    if (member == round) {
        return circle == members ? -1 : circle;
    }
    return (2 * round - member + circle) % circle;
}

}  // namespace gpupath::pairs
