// The protocol tables for one-sided reads and writes.
#pragma once

#include "benchmarks/platform/ucx/tables.hpp"

namespace gpupath::ucx {

// As `parse_tables`. A read is a fetch that nothing announces.
std::vector<Table> parse_read_tables(const std::string& text);
// `remote` is the memory type that is read.
std::optional<Choice> follow_read(const Side& reader, const std::string& remote, const std::string& scope,
                                  std::size_t bytes);

// The same for a put, which is a delivery.
std::vector<Table> parse_write_tables(const std::string& text);
std::optional<Choice> follow_write(const Side& writer, const std::string& remote, const std::string& scope,
                                   std::size_t bytes);

}  // namespace gpupath::ucx
