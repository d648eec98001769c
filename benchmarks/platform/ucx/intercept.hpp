// Observes which protocols UCX uses inside MPI, by interposing the three functions in intercept.symbols.
//
// With UCX_PROTO_INFO=y, UCX prints a table of protocols by size when it first sees a kind of transfer, which is in a
// case's untimed iteration. Which table applies also depends on a flag that MPI passes with each message. Storing that
// flag is all that happens in a timed iteration.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include "benchmarks/platform/ucx/tables.hpp"

namespace gpupath::ucx {

// Sets UCX_PROTO_INFO while it exists, which must include MPI_Init. A user's own setting is left alone, and the tables
// are then still printed.
class ProtocolInfoRequest {
  public:
    ProtocolInfoRequest();
    ~ProtocolInfoRequest();
    ProtocolInfoRequest(const ProtocolInfoRequest&) = delete;
    ProtocolInfoRequest& operator=(const ProtocolInfoRequest&) = delete;
};

// While it exists, the tables that UCX prints on this thread go to `tables`, and are not mistaken for MPI's.
class TableCapture {
  public:
    explicit TableCapture(std::string& tables);
    ~TableCapture();
    TableCapture(const TableCapture&) = delete;
    TableCapture& operator=(const TableCapture&) = delete;
};

// What one of UCX's print_info functions writes.
std::string printed(const std::function<void(std::FILE*)>& print);

// The tables that UCX has printed so far.
std::string printed_tables();
// The tables for large messages that UCX has cached. They include those that it built only for an estimate, and so
// never prints.
std::string cached_tables();

// Called before an MPI call, so that the flag afterwards shows whether that call went through UCX.
void forget_flags();
OperationFlag latest_send_flag();
OperationFlag latest_receive_flag();

}  // namespace gpupath::ucx
