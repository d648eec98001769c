#pragma once

#include <string>

namespace gpupath {

// While it lives, a crash or a request to end first says which case it cost. The signal then takes its usual course.
class CrashReporter {
  public:
    CrashReporter(int rank, const std::string& activity, bool on_gpu);
    ~CrashReporter();
    CrashReporter(const CrashReporter&) = delete;
    CrashReporter& operator=(const CrashReporter&) = delete;
};

}  // namespace gpupath
