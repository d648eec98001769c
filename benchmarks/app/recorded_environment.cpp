#include "benchmarks/app/recorded_environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace gpupath {
namespace {

using Text = std::string_view;
using Texts = std::initializer_list<Text>;

constexpr Text withheld = "(withheld)";

bool is_one_of(Text text, Texts all) { return std::ranges::find(all, text) != all.end(); }

bool contains_any(Text text, Texts parts) {
    return std::ranges::any_of(parts, [&](Text part) { return text.find(part) != Text::npos; });
}

std::string upper_case(Text text) {
    std::string upper(text);
    std::ranges::transform(upper, upper.begin(), [](unsigned char c) { return std::toupper(c); });
    return upper;
}

std::vector<Text> split(Text text, Text separators) {
    std::vector<Text> parts;
    for (std::size_t begin = 0; begin <= text.size(); begin += parts.back().size() + 1) {
        parts.push_back(text.substr(begin, text.find_first_of(separators, begin) - begin));
    }
    return parts;
}

bool is_chosen(Text name) {
    const Texts prefixes{"UCX_",  "UCC_",  "HCOLL_",    "SHARP_",   "FI_",       "PSM2_",    "PSM3_",
                         "MLX5_", "NCCL_", "OFI_NCCL_", "NVSHMEM_", "OMPI_MCA_", "MPICH_",   "MPIR_CVAR_",
                         "MV2_",  "MVP_",  "I_MPI_",    "CUDA_",    "CUFILE_",   "GDRCOPY_", "GPUPATH_"};
    return std::ranges::any_of(prefixes, [&](Text prefix) { return name.starts_with(prefix); }) ||
           is_one_of(name, {"SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_JOB_NUM_NODES", "SLURM_JOB_PARTITION",
                            "SLURM_STEP_ID"});
}

bool is_secret_word(Text word, Text before) {
    // InfiniBand's partition and memory keys, flow control's credits, and the like.
    const Text singular = word.substr(0, word.size() - (word.ends_with('S') ? 1 : 0));
    if (is_one_of(singular, {"PKEY", "RKEY", "LKEY", "MKEY", "QKEY", "KEYVAL", "CREDIT"}) ||
        is_one_of(word, {"BYPASS", "PASSIVE", "PASSTHROUGH"}) ||
        (singular == "KEY" && is_one_of(before, {"MR", "PROV"}))) {
        return false;
    }
    // Launchers hand their ranks a job key or their own address under the last three.
    return contains_any(word, {"TOKEN", "KEY", "SECRET", "PASS", "PWD", "CRED", "AUTH", "COOKIE", "WEBHOOK"}) ||
           is_one_of(word.substr(0, word.find_last_not_of("0123456789") + 1),
                     {"PW", "PAT", "JWT", "PRECONDITION", "UUID", "URI"});
}

bool is_secret_name(Text name) {
    const std::string upper = upper_case(name);
    Text before;
    for (const Text word : split(upper, "_-")) {
        if (is_secret_word(word, before)) {
            return true;
        }
        before = word;
    }
    return false;
}

// As in https://user:password@host or https://host?signature=x. In UCC's allreduce:@1 there is no password.
bool has_login(Text word) {
    std::vector<Text> logins = split(word, "@");
    logins.pop_back();
    return (contains_any(word, {"://"}) && contains_any(word, {"@", "?"})) ||
           std::ranges::any_of(logins, [](Text login) { return contains_any(login, {":"}) && !login.ends_with(':'); });
}

// Where `sets_variables`, NAME=value sets a variable, whose name need not show that it is a secret.
bool holds_secret(Text value, bool sets_variables) {
    const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
    for (const auto* begin = value.begin(); (begin = std::find_if(begin, value.end(), in_word)) != value.end();) {
        const auto* end = std::find_if_not(begin, value.end(), in_word);
        const Text word(begin, end);
        const Text next = Text(end, value.end()).substr(0, 1);
        sets_variables =
            sets_variables || (begin == value.begin() && word.size() > 2 && word == upper_case(word) && next == "=");
        if ((is_one_of(next, {"=", ":", " ", "\t", "\n", "\"", "'"}) && is_secret_name(word)) ||
            (next == "=" && sets_variables && !word.starts_with('-') && !is_chosen(word)) ||
            is_one_of(word, {"Bearer", "setenv", "-env", "-genv", "curl", "wget", "mysql", "ipmitool", "smbclient",
                             "redis-cli"})) {
            return true;
        }
        sets_variables = sets_variables || contains_any(word, {"env_list"}) ||
                         is_one_of(word, {"export", "declare", "env", "-x", "--export", "--env", "-e"});
        begin = end;
    }
    return std::ranges::any_of(split(value, " \t\n"), has_login);
}

// Quoting makes a secret's end uncertain, so its whole value or entry goes with it.
std::string shown_value(Text name, Text value) {
    if (!contains_any(upper_case(name), {"ENV_LIST"})) {
        return std::string(holds_secret(value, false) ? withheld : value);
    }
    std::string shown;
    for (const Text entry : split(value, ";")) {
        shown.append(holds_secret(entry, true) ? withheld : entry).append(";");
    }
    shown.pop_back();
    return shown;
}

}  // namespace

std::map<std::string, std::string> recorded_environment() {
    std::map<std::string, std::string> chosen;
    for (char* const* entry = environ; *entry != nullptr; ++entry) {
        const Text text = *entry;
        const Text name = text.substr(0, text.find('='));
        if (name != text && is_chosen(name) && !is_secret_name(name)) {
            chosen[std::string(name)] = shown_value(name, text.substr(name.size() + 1));
        }
    }
    return chosen;
}

}  // namespace gpupath
