#include "benchmarks/suites/pairs/schedule.hpp"

#include <doctest/doctest.h>

#include <set>

using namespace gpupath::pairs;

TEST_CASE("rounds are disjoint pairs, and together every pair once") {
    for (int members = 2; members <= 40; ++members) {
        for (const int partners : {0, 1, 3, 100}) {
            const std::vector<int> rounds = rounds_for(members, partners);
            std::set<std::pair<int, int>> met;
            for (const int round : rounds) {
                for (int member = 0; member < members; ++member) {
                    if (const int partner = partner_in(round, member, members); partner >= 0) {
                        REQUIRE(
                            (partner < members && partner != member && partner_in(round, partner, members) == member));
                        met.emplace(member, partner);
                    }
                }
            }
            REQUIRE(met.size() == rounds.size() * (members / 2 * 2));
            REQUIRE(std::ssize(rounds) <= members);
            REQUIRE((partners == 0 || partners >= members ? met.size() == members * (members - 1UL)
                                                          : std::ssize(rounds) == partners));
        }
    }
}
