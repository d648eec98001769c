#include "benchmarks/harness/fresh_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/base/json.hpp"

namespace gpupath {
namespace {

// Libraries may print too, so the answer is marked.
constexpr std::string_view marker = "gpupath-answer ";

std::string output_of(std::vector<std::string> command, int& status) {
    std::vector<char*> argv(command.size() + 1);
    std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });

    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        throw std::system_error(errno, std::generic_category(), "pipe");
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child = 0;
    const int error = posix_spawn(&child, "/proc/self/exe", &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    std::string output;
    std::array<char, 4096> block{};
    for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(read(ends[0], block.data(), block.size()))) > 0;) {
        output.append(block.data(), count);
    }
    close(ends[0]);
    if (error != 0) {
        throw std::system_error(error, std::generic_category(), "posix_spawn");
    }
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return output;
}

}  // namespace

std::vector<double> spawn_fresh_process(const Benchmark& benchmark, const Params& params,
                                        const std::vector<std::string>& arguments) {
    std::vector<std::string> command = flags_of(benchmark, params);
    command.insert(command.begin(), {"gpupath-bench", benchmark.name});
    for (const std::string& argument : arguments) {
        command.push_back("--fresh-process=" + argument);
    }
    int status = 0;
    const std::string output = output_of(command, status);
    const std::size_t at = output.rfind(marker);
    if (at == std::string::npos || status != 0) {
        throw std::runtime_error(WIFSIGNALED(status)
                                     ? fmt::format("the fresh process was ended by signal {}", WTERMSIG(status))
                                     : fmt::format("the fresh process ended with status {}", WEXITSTATUS(status)));
    }
    const std::size_t begin = at + marker.size();
    const Json answer = Json::parse(output.substr(begin, output.find('\n', begin) - begin));
    if (answer.contains("skip")) {
        throw Skip(unpack<SkipCode>(answer["skip"]));
    }
    if (answer.contains("error")) {
        const auto [code, cause, cure] = unpack<FailureCode>(answer["error"]);
        throw Failure(code, cause + " (in the fresh process)", cure);
    }
    return answer["values"].get<std::vector<double>>();
}

int serve_fresh_process(const std::function<std::vector<double>()>& work) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Json answer;
    try {
        answer["values"] = work();
    } catch (const Skip& skip) {
        answer["skip"] = pack(skip.reason());
    } catch (const std::exception& error) {
        answer["error"] = pack(reason_of(error));
    }
    fmt::print("{}{}\n", marker, to_text(answer));
    return exit_ok;
}

}  // namespace gpupath
