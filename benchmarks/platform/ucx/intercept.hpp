// Watches what UCX does inside MPI, by standing in front of the three functions in intercept.symbols.
//
// With UCX_PROTO_INFO=y, UCX prints a table of protocols by size whenever it first meets a kind of transfer, which is
// in a case's untimed iteration. Which table applies also depends on a flag that MPI passes with each message.
// Noting that flag is all that happens in a timed iteration.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include "benchmarks/platform/ucx/tables.hpp"

namespace gpupath::ucx {

// Asks for the tables, if it lives while MPI starts. A user's own UCX_PROTO_INFO is left alone, and still printed.
class ProtocolInfoRequest {
  public:
    ProtocolInfoRequest();
    ~ProtocolInfoRequest();
    ProtocolInfoRequest(const ProtocolInfoRequest&) = delete;
    ProtocolInfoRequest& operator=(const ProtocolInfoRequest&) = delete;
};

// While it lives, the tables that this thread makes UCX print go to `tables`, and are not taken for MPI's.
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
// Its tables for large messages, among them those that it first made for an estimate, and so never prints.
std::string cached_tables();

// Forgetting before an MPI call shows whether that call went through UCX at all.
void forget_flags();
OperationFlag latest_send_flag();
OperationFlag latest_receive_flag();

}  // namespace gpupath::ucx
