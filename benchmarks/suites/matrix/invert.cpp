#include "benchmarks/suites/matrix/invert.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>

#include "benchmarks/base/environment.hpp"
#include "benchmarks/base/wording.hpp"
#include "benchmarks/comm/exchange.hpp"
#include "benchmarks/memory/scheme.hpp"
#include "benchmarks/platform/gpu/solver.hpp"
#include "benchmarks/suites/matrix/lapack.hpp"

namespace gpupath::matrix {
namespace {

Invertible shape_of(const Params& params) { return {params.size("n"), params.word("type") == "float64", 0}; }

// What both contenders start from and end with: matrices in host memory.
class Inversion {
  public:
    using Cycle = std::function<void(const std::byte* a, Laps& laps)>;

    Inversion(Case& c, const MemoryKind& kind)
        : shape(shape_of(c.params())),
          usual(kind.allocate(shape.bytes())),
          inverse(kind.allocate(shape.bytes())),
          c_(c),
          last_(kind.allocate(shape.bytes())) {
        shape.write(usual.host);
    }

    Timing measure(const Cycle& cycle, double share_of_budget, std::size_t phases = 0) {
        Invertible problem = shape;
        Measurement work;
        work.prepare = [&](const Batch& batch) {
            problem.seed = seed_for(batch, c_.rank());
            problem.write(last_.host);
            std::fill_n(inverse.host, inverse.bytes, std::byte{0xFF});  // NaNs
        };
        work.timed = [&](const Iteration& iteration) { cycle((iteration.last ? last_ : usual).host, iteration.laps); };
        work.check = [&](const Batch&) {
            const double residual = problem.residual(inverse.host);
            worst_ = std::max(worst_, residual);
            return problem.check_residual(residual);
        };
        work.corrupt = [&] { inverse.corrupt(inverse.bytes - 1); };
        work.share_of_budget = share_of_budget;
        work.phases = phases;
        return c_.measure(work);
    }

    void report(const Timing& cycles) {
        const auto n = static_cast<double>(shape.n);
        c_.report("cycle", cycles.whole, microseconds());
        c_.report("cycle_rate", cycles.whole, per_second(2 * n * n * n / 1e9, "Gop/s"));
        c_.report_figure("residual", "eps", false, c_.team().maximum({worst_})[0], "max");
    }

    const Invertible shape;
    // The input of all iterations but the checked one.
    const Buffer usual;
    const Buffer inverse;

  private:
    Case& c_;
    Buffer last_;
    double worst_ = 0;
};

void run_on_gpu(Case& c) {
    skip_if(gpu::Solver::problem());
    Inversion inversion(c, *named(schemes(), c.params().word("scheme")).input.cpu);
    const Invertible& shape = inversion.shape;
    const std::size_t bytes = shape.bytes();
    const Buffer a = device_memory.allocate(bytes);
    const Buffer x = device_memory.allocate(bytes);
    const Buffer identity = device_memory.allocate(bytes);
    gpu::Stream stream;
    gpu::Solver solver(stream, static_cast<std::int64_t>(shape.n), shape.doubles, a.device);
    shape.write_identity(inversion.inverse.host);
    stream.copy(identity.device, inversion.inverse.host, bytes);
    stream.wait();

    constexpr std::array phases{"htod", "exec", "dtoh"};
    const auto cycle = [&](bool phased) {
        return [&, phased](const std::byte* input, Laps& laps) {
            const auto end = [&](std::size_t phase) {
                if (phased) {
                    stream.wait();
                    laps.end(phase);
                }
            };
            stream.copy(a.device, input, bytes);
            end(0);
            stream.copy(x.device, identity.device, bytes);
            solver.solve(x.device);
            end(1);
            stream.copy(inversion.inverse.host, x.device, bytes);
            end(2);
            stream.wait();
        };
    };
    const Timing whole = inversion.measure(cycle(false), 0.6);
    const Timing parts = inversion.measure(cycle(true), 0.4, phases.size());
    inversion.report(whole);
    for (std::size_t phase = 0; phase < phases.size(); ++phase) {
        c.report(phases.at(phase), parts.phases[phase], microseconds());
    }
}

struct Choice {
    Lapack::Method method = Lapack::Method::getri;
    int threads = 1;
    double seconds = std::numeric_limits<double>::infinity();
};

// LAPACK works in place, so an application needs no copy of its matrix, and ours is not timed.
Inversion::Cycle cycle_of(Lapack& lapack, Lapack::Method method, const Buffer& inverse) {
    return [&lapack, method, &inverse](const std::byte* a, Laps& laps) {
        lapack.load(method, a, inverse.host);
        laps.restart();
        lapack.invert(method, inverse.host);
        laps.end(0);
    };
}

// The median of a few runs, since many threads may be quick only now and then.
double trial_seconds(const Inversion::Cycle& cycle, const std::byte* a) {
    constexpr std::size_t most_runs = 25;
    constexpr std::size_t least_runs = 3;
    constexpr double enough_seconds = 0.01;
    constexpr double most_seconds = 0.1;
    const Clock::time_point start = Clock::now();
    std::vector<double> seconds;
    do {
        Laps laps(1);
        cycle(a, laps);
        seconds.push_back(laps.seconds()[0]);
    } while (seconds.size() < most_runs &&
             seconds_since(start) < (seconds.size() < least_runs ? most_seconds : enough_seconds));
    return median(seconds);
}

// Tries both methods with `most` threads, then half as many, and so on: small matrices are quicker on fewer.
Choice best_choice(Case& c, Lapack& lapack, const Inversion& inversion, int most, int least) {
    Choice best;
    for (int threads = most; threads >= least; threads /= 2) {
        const int granted = lapack.use_threads(threads);
        for (const Lapack::Method method : {Lapack::Method::getri, Lapack::Method::getrs}) {
            const double seconds = trial_seconds(cycle_of(lapack, method, inversion.inverse), inversion.usual.host);
            best = seconds < best.seconds ? Choice{method, granted, seconds} : best;
            c.team().watchdog().beat();
        }
        if (best.threads > granted && best.seconds > slow_seconds) {
            break;
        }
    }
    return best;
}

void run_on_cpu(Case& c) {
    const int asked = c.params().integer("threads");
    c.need_threads(asked);
    const std::string& file = c.options().word("lapack");
    Lapack lapack = Lapack::open(file.empty() ? variable("GPUPATH_LAPACK") : file);
    const int cpus = std::max(1, static_cast<int>(c.world().cpus_of(c.rank())));
    const int most = asked > 0 ? asked : cpus;
    if (const int granted = lapack.use_threads(most); granted < asked) {
        throw Skip(SkipCode::unsupported,
                   fmt::format("{} gives {} of {}", lapack.file(), granted, counted(asked, "thread")),
                   "ask for fewer, or name another library with --lapack");
    } else if (!lapack.threaded() || 2 * granted < most) {  // half may be hyperthreads, which MKL leaves alone
        c.warn(Warning::weak_baseline, fmt::format("{} cannot be set to use {}, so the GPU may seem to win too soon; "
                                                   "name a threaded LAPACK with --lapack",
                                                   lapack.file(), counted(most, "CPU")));
    } else if (const long all = sysconf(_SC_NPROCESSORS_ONLN); asked == 0 && c.ranks() == 1 && 2 * cpus < all) {
        c.warn(Warning::weak_baseline,
               fmt::format("LAPACK has {} of the node's {} CPUs, so the GPU may seem to win too soon; "
                           "launch with mpirun --bind-to none, or srun --cpus-per-task",
                           cpus, all));
    }

    Inversion inversion(c, pageable_memory);
    lapack.prepare(inversion.shape);
    const Choice choice = best_choice(c, lapack, inversion, most, lapack.threaded() ? std::max(1, asked) : most);
    const int threads = lapack.use_threads(choice.threads);
    inversion.report(inversion.measure(cycle_of(lapack, choice.method, inversion.inverse), 1, 1));

    const char* method = choice.method == Lapack::Method::getri ? "getri" : "getrs";
    const std::string used = lapack.threaded() ? std::to_string(threads) : "unknown";
    c.evidence("lapack", lapack.file());
    c.evidence("lapack_version", lapack.version());
    c.evidence("lapack_method", method);
    c.evidence("lapack_threads", lapack.threaded() ? Value(threads) : Value(used));
    c.evidence("detail", fmt::format("{}, threads: {}", method, used));
}

}  // namespace

std::string normalise_inversion(Params& params) {
    const std::string& kernel = params.word("kernel");
    if (params.word("distribute") != "none" || params.number("chunks") > 1) {
        return "an inverse is worked out in one piece, so it takes no --distribute or --chunks";
    }
    const std::string& scheme = params.word("scheme");
    if (!scheme.starts_with("hd") && (scheme != "none" || kernel != "lapack")) {
        return "cuSOLVER inverts with --scheme hd or hd-pinned";
    }
    // Checked last, since the first defaults of both axes are invalid here, and this message would hide the ones above.
    if (params.word("type") == "int32" || (kernel != "cusolver" && kernel != "lapack")) {
        return "an inverse needs --type float32 or float64, and --kernel cusolver or lapack";
    }
    if (kernel == "lapack") {
        params.set("scheme", "none");
    } else {
        params.set("threads", 1);
    }
    params.set("stores", "streaming");
    params.set("path", direct_path.name);
    return {};
}

Footprint inversion_footprint(const Params& params) {
    const Invertible shape = shape_of(params);
    const auto bytes = static_cast<double>(shape.bytes());
    if (params.word("kernel") == "lapack") {
        return {.host = (shape.doubles ? 4 : 5) * bytes};
    }
    // The fourth is cuSOLVER's work space.
    return {.host = 3 * bytes, .device = 4 * bytes, .needs_gpu = true};
}

void run_inversion(Case& c) { c.params().word("kernel") == "lapack" ? run_on_cpu(c) : run_on_gpu(c); }

}  // namespace gpupath::matrix
