#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string>

namespace gpupath {

// Empty if it is not set.
inline std::string variable(const std::string& name) {
    const char* value = std::getenv(name.c_str());
    return value == nullptr ? "" : value;
}

inline bool set_to_one(const char* name) { return variable(name) == "1"; }

// The value of the first that is set.
inline int first_number(std::initializer_list<const char*> names, int otherwise) {
    for (const char* name : names) {
        if (const std::string number = variable(name); !number.empty()) {
            return static_cast<int>(std::strtol(number.c_str(), nullptr, 10));
        }
    }
    return otherwise;
}

}  // namespace gpupath
