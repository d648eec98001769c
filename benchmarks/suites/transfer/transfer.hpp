#pragma once

#include "benchmarks/harness/case.hpp"

namespace gpupath::transfer {

// Directions h2d, d2h, both, d2d and h2h.
Footprint copy_footprint(const Params& params);
void run_copy(Case& c);

// Directions write and read: the effective host throughput of Kato et al., section 5.2.
void run_write(Case& c);
void run_read(Case& c);

// The slowest rank's bandwidth and, where there are several, their total.
void report_bandwidth(Case& c, const Timing& timing, double bytes, const Ceiling& ceiling);

}  // namespace gpupath::transfer
