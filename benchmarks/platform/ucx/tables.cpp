#include "benchmarks/platform/ucx/tables.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <span>
#include <sstream>
#include <string_view>

#include "benchmarks/platform/ucx/one_sided_tables.hpp"

namespace gpupath::ucx {
namespace {

using Step = Table::Step;
using Text = std::string_view;

bool has(Text text, Text part) { return text.find(part) != Text::npos; }

// What follows the first `mark`, or an empty string.
Text after(Text text, Text mark) { return has(text, mark) ? text.substr(text.find(mark) + mark.size()) : Text{}; }

Text first_word(Text text) { return text.substr(0, text.find_first_of(" /[,")); }

std::vector<std::string> cells_of(const std::string& line) {
    std::vector<std::string> cells;
    std::istringstream rest{std::string(after(line, "|"))};
    for (std::string cell; std::getline(rest, cell, '|') && !rest.eof();) {
        cell.erase(cell.find_last_not_of(' ') + 1);
        cells.push_back(cell.erase(0, cell.find_first_not_of(' ')));
    }
    return cells;
}

std::optional<std::size_t> size_of(Text text) {
    if (text == "inf") {
        return std::numeric_limits<std::size_t>::max();
    }
    std::size_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    const Text suffix(end, text.end());
    const std::size_t power = suffix.empty() ? 0 : Text("KMGTPE").find(suffix) + 1;
    if (error != std::errc{} || suffix.size() > 1 || (!suffix.empty() && power == 0)) {
        return std::nullopt;
    }
    return number << (10 * power);
}

std::optional<Row> row_of(const std::vector<std::string>& cells) {
    const Text range = cells[0];
    const auto first = size_of(range.substr(0, range.find("..")));
    const auto last = has(range, "..") ? size_of(after(range, "..")) : first;
    const bool estimate = cells[1].starts_with("(?) ");
    if (!first || !last) {
        return std::nullopt;
    }
    return Row{*first, *last, estimate, cells[1].substr(estimate ? 4 : 0), cells[2]};
}

struct Form {
    Step step;
    Text name;
    Text local;
    Text remote;
};

constexpr std::array message_forms{Form{Step::announce, "tagged message by ucp_tag_send*", " from ", " to "},
                                   Form{Step::fetch, "rendezvous data fetch", " into ", " from "},
                                   Form{Step::deliver, "rendezvous data send", " from ", " to "}};
constexpr std::array read_forms{Form{Step::fetch, "remote memory read by ucp_get*", " into ", " from "}};
constexpr std::array write_forms{Form{Step::deliver, "remote memory write by ucp_put*", " from ", " to "}};

// As in "rendezvous data fetch(multi) into cuda/GPU0 from host".
std::optional<Table> table_of(Text title, const std::string& scope, std::span<const Form> forms) {
    for (const Form& form : forms) {
        const Text rest = after(title, form.name);
        const Text flags = rest.starts_with('(') ? rest.substr(0, rest.find(')')) : Text{};
        if (title.starts_with(form.name) && !has(flags, "frag")) {
            const OperationFlag usual =
                has(flags, "fast-completion") ? OperationFlag::fast_completion : OperationFlag::plain;
            return Table{scope, form.step, has(flags, "multi") ? OperationFlag::multi : usual,
                         std::string(first_word(after(rest, form.local))),
                         std::string(first_word(after(rest, form.remote)))};
        }
    }
    return std::nullopt;
}

std::string scope_of(Text heading) {
    for (const char* scope : {"intra-node", "inter-node", "self"}) {
        if (has(heading, std::string(scope) + " cfg#")) {
            return scope;
        }
    }
    return {};
}

// The row for `bytes`, if the tables that could apply agree on it.
std::optional<Row> row_for(const Side& side, Step step, const std::string& scope, Text remote, std::size_t bytes) {
    const auto applies = [&](const Table& table) {
        return table.step == step && table.scope == scope && table.local == side.memory && table.remote == remote &&
               table.flag == side.flag;
    };
    std::optional<Row> found;
    for (const Table& table : std::ranges::any_of(side.tables, applies) ? side.tables : side.spare_tables) {
        const auto row =
            std::ranges::find_if(table.rows, [&](const Row& r) { return r.first <= bytes && bytes <= r.last; });
        if (!applies(table) || row == table.rows.end()) {
            continue;
        }
        if (found && (found->protocol != row->protocol || found->lanes != row->lanes)) {
            return std::nullopt;
        }
        found = *row;
    }
    return found;
}

// Lanes read as "cuda_ipc/cuda" or "50% on rc_mlx5/mlx5_0:1 and 50% on rc_mlx5/mlx5_1:1".
Choice choice_of(const std::string& protocol, const std::string& lanes, const Side& receiver) {
    Choice choice{protocol, lanes, {}, false};
    std::istringstream words(lanes);
    for (std::string word; words >> word;) {
        const std::string transport(first_word(word));
        if (has(word, "/") && std::ranges::count(choice.transports, transport) == 0) {
            choice.transports.push_back(transport);
        }
    }
    // The other side's memory is mapped into this process, so there is no lane.
    if (choice.transports.empty() && has(protocol, "attached")) {
        choice.transports.emplace_back("rkey_ptr");
    }
    choice.through_host_buffer =
        has(protocol, "eager") || has(protocol, "copy-in") || has(protocol, "copy-out") || has(protocol, "frag host") ||
        has(protocol, "emulation") || has(lanes, "tcp/") ||
        (has(protocol, "cuda_copy") && !has(protocol, "frag ")) ||  // before UCX 1.18, fragments are all on the host
        (protocol == "rendezvous zero-copy" && receiver.memory != "host");  // an active message
    return choice;
}

Text as_remote(const Side& side) { return side.memory == "generic" ? "host" : Text(side.memory); }

std::vector<Table> parse(const std::string& text, std::span<const Form> forms) {
    std::vector<Table> tables;
    std::string scope;
    bool in_table = false;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        const std::vector<std::string> cells = cells_of(line);
        if (!cells.empty() && has(cells[0], "cfg#")) {
            scope = scope_of(cells[0]);
            in_table = false;
        }
        if (cells.size() == 1 || cells.size() == 2) {
            if (const auto table = table_of(cells.back(), scope, forms)) {
                tables.push_back(*table);
                in_table = true;
            }
        } else if (const auto row = in_table && cells.size() == 3 ? row_of(cells) : std::nullopt) {
            tables.back().rows.push_back(*row);
        }
    }
    return tables;
}

}  // namespace

std::vector<Table> parse_tables(const std::string& text) { return parse(text, message_forms); }
std::vector<Table> parse_read_tables(const std::string& text) { return parse(text, read_forms); }
std::vector<Table> parse_write_tables(const std::string& text) { return parse(text, write_forms); }

std::optional<Choice> follow_read(const Side& reader, const std::string& remote, const std::string& scope,
                                  std::size_t bytes) {
    const auto row = row_for(reader, Step::fetch, scope, remote, bytes);
    return row ? std::optional(choice_of(row->protocol, row->lanes, reader)) : std::nullopt;
}

std::optional<Choice> follow_write(const Side& writer, const std::string& remote, const std::string& scope,
                                   std::size_t bytes) {
    const auto row = row_for(writer, Step::deliver, scope, remote, bytes);
    return row ? std::optional(choice_of(row->protocol, row->lanes, writer)) : std::nullopt;
}

const char* scope_between(bool same_node, const std::vector<Table>& tables) {
    return !same_node && std::ranges::count(tables, "inter-node", &Table::scope) > 0 ? "inter-node" : "intra-node";
}

std::optional<Choice> follow(const Side& sender, const Side& receiver, const std::string& scope, std::size_t bytes) {
    const auto announced = row_for(sender, Step::announce, scope, "", bytes);
    if (!announced) {
        return std::nullopt;
    }
    if (!announced->protocol.starts_with("rendezvous")) {
        return choice_of(announced->protocol, announced->lanes, receiver);
    }
    const auto fetched = row_for(receiver, Step::fetch, scope, as_remote(sender), bytes);
    if (!fetched) {
        return std::nullopt;
    }
    if (!fetched->estimate) {
        return choice_of("rendezvous " + fetched->protocol, fetched->lanes, receiver);
    }
    // The receiver may have the bytes delivered to a fragment buffer, and copy them from there.
    const std::size_t mark = fetched->protocol.rfind(", cuda_copy");
    const std::string onward = mark == Text::npos ? "" : fetched->protocol.substr(mark);
    const Text fragment = has(onward, "frag ") ? after(onward, "frag ") : "host";
    const auto delivered =
        row_for(sender, Step::deliver, scope, onward.empty() ? as_remote(receiver) : fragment, bytes);
    if (!delivered) {
        return std::nullopt;
    }
    return choice_of("rendezvous " + delivered->protocol + onward, delivered->lanes, receiver);
}

}  // namespace gpupath::ucx
