// The protocol tables that UCX prints, and the one row of them that a message followed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpupath::ucx {

// The UCP_OP_ATTR_FLAG that MPI passes with a message. Open MPI marks a blocking send as fast_completion. `unseen` is
// for a message that did not reach UCX, and matches no table.
enum class OperationFlag : std::uint8_t { unseen, plain, fast_completion, multi };

struct Row {
    std::size_t first;
    std::size_t last;
    bool estimate;  // of what the other side will choose
    std::string protocol;
    std::string lanes;
};

struct Table {
    enum class Step : std::uint8_t { announce, fetch, deliver };

    std::string scope;  // self, intra-node or inter-node
    Step step;
    OperationFlag flag;
    std::string local;   // a memory type, or "generic" for a derived datatype
    std::string remote;  // empty in an announcement
    std::vector<Row> rows = {};
};

// Reads the formats of UCX 1.20 and 1.22, and ignores lines that it does not know.
std::vector<Table> parse_tables(const std::string& text);

struct Side {
    std::vector<Table> tables;
    std::string memory;  // as `Table::local`
    OperationFlag flag;
    // Where none of `tables` applies. Some of these serve only UCX's estimates.
    std::vector<Table> spare_tables = {};
};

struct Choice {
    std::string protocol;
    std::string lanes;
    std::vector<std::string> transports;
    bool through_host_buffer;
};

// The scope of the tables for another process. Nodes that are containers of one machine are one node to UCX.
const char* scope_between(bool same_node, const std::vector<Table>& tables);

// A large message is announced, and the receiver fetches it or has the sender deliver it. Each step has a table of its
// own, and only the last says how the bytes went. Nothing if that table is missing, or if two disagree.
std::optional<Choice> follow(const Side& sender, const Side& receiver, const std::string& scope, std::size_t bytes);

}  // namespace gpupath::ucx
