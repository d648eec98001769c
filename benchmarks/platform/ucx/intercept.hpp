// Observes which protocols UCX uses inside MPI, by interposing its three functions in platform/interposed.symbols.
//
// With UCX_PROTO_INFO=y, UCX prints a table of protocols by size when it first sees a kind of transfer, which is in a
// case's untimed iteration. Which table applies also depends on a flag that MPI passes with each message. Storing that
// flag and the endpoint is all that happens in a timed iteration.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include "benchmarks/platform/ucx/tables.hpp"

namespace gpupath::ucx {

// Sets UCX_PROTO_INFO while it exists, which must include MPI_Init and the making of windows. A user's own setting is
// left alone, and the tables are then still printed.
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

// Has `observer` called as each of this thread's messages reaches UCX, until it is set to null.
void observe_messages(void (*observer)());

// Called before an MPI call, so that the flag afterwards shows whether that call went through UCX.
void forget_flags();
OperationFlag latest_send_flag();
OperationFlag latest_receive_flag();
// How UCX describes the endpoint of that send. Empty where it has protocol tables.
std::string latest_endpoint_info();

}  // namespace gpupath::ucx
