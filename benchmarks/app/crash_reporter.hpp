#pragma once

#include <string>

namespace gpupath {

// While this exists, a crash or SIGTERM first prints which case was running. The previous signal handler then runs.
class CrashReporter {
  public:
    CrashReporter(int rank, const std::string& activity, bool on_gpu);
    ~CrashReporter();
    CrashReporter(const CrashReporter&) = delete;
    CrashReporter& operator=(const CrashReporter&) = delete;
};

}  // namespace gpupath
