#pragma once

#include <string>

namespace gpupath {

// While it lives, a crash or a request to end first says which case it cost. The signal then takes its usual course.
class LastWords {
  public:
    LastWords(int rank, const std::string& activity, bool on_gpu);
    ~LastWords();
    LastWords(const LastWords&) = delete;
    LastWords& operator=(const LastWords&) = delete;
};

}  // namespace gpupath
