// The variables that records keep. People send records to vendors, so no secret may be among them.
// analysis/gpupath/base/redaction.py does the same for the records that Python writes.
#pragma once

#include <map>
#include <string>

namespace gpupath {

// The settings of the libraries that move data, and the job's id and nodes.
std::map<std::string, std::string> recorded_environment();

}  // namespace gpupath
