// Any other exception inside a case fails that case.
#pragma once

#include <stdexcept>
#include <string>

namespace gpupath {

enum ExitStatus : int { exit_ok = 0, exit_failed = 1, exit_refused = 2 };  // NOLINT(performance-enum-size)

// The request is wrong, and nothing runs.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// This case cannot run here. The message names the cause and the cure.
struct Skip : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void skip_if(const std::string& problem) {
    if (!problem.empty()) {
        throw Skip(problem);
    }
}

}  // namespace gpupath
