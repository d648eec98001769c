#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "codes.hpp"

namespace gpupath {

enum ExitStatus : int { exit_ok = 0, exit_failed = 1, exit_refused = 2 };  // NOLINT(performance-enum-size)

// The request is wrong, and nothing runs.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Why a case was skipped or failed.
template <class Code>
struct Reason {
    Code code;
    std::string cause;
    std::string cure = {};  // what the user can do about it, if that is known

    [[nodiscard]] std::string text() const { return cure.empty() ? cause : cause + "; " + cure; }
};

using SkipReason = Reason<SkipCode>;
using FailureReason = Reason<FailureCode>;
// Empty if nothing prevents the case from running.
using MaybeSkip = std::optional<SkipReason>;

template <class Code>
class CaseError : public std::runtime_error {
  public:
    explicit CaseError(const Reason<Code>& reason)
        : std::runtime_error(reason.text()), reason_(std::make_shared<Reason<Code>>(reason)) {}
    CaseError(Code code, const std::string& cause, const std::string& cure = {})
        : CaseError(Reason<Code>{code, cause, cure}) {}

    [[nodiscard]] const Reason<Code>& reason() const { return *reason_; }

  private:
    std::shared_ptr<const Reason<Code>> reason_;  // shared, so that copying the exception cannot throw
};

// This case cannot run here.
using Skip = CaseError<SkipCode>;
// This case failed. Any other exception also fails its case, with the code `error` and no cure.
using Failure = CaseError<FailureCode>;

inline void skip_if(const MaybeSkip& reason) {
    if (reason) {
        throw Skip(*reason);
    }
}

inline Failure wrong_data(const std::string& difference) {
    return {FailureCode::wrong_data, "wrong data: " + difference};
}

inline FailureReason reason_of(const std::exception& error) {
    const auto* failure = dynamic_cast<const Failure*>(&error);
    return failure != nullptr ? failure->reason() : FailureReason{FailureCode::error, error.what()};
}

// What a process prints before it ends in the middle of a run. docs/results.md gives the form, which programs read.
inline std::string last_lines(const FailureReason& reason) {
    const auto line = [](std::string text, const char* tag) {
        std::ranges::replace(text, '\n', ' ');
        return "gpupath-bench: " + text + " [" + tag + "]\n";
    };
    return line(reason.cause, name_of(reason.code)) + (reason.cure.empty() ? "" : line(reason.cure, "cure"));
}

}  // namespace gpupath
