#include "benchmarks/suites/matrix/workspace.hpp"

namespace gpupath::matrix {
namespace {

// The work is split between threads at cache-line boundaries.
constexpr std::size_t words_per_line = 16;

Route kernel_side(Route route) { return {route.gpu, route.gpu}; }

}  // namespace

Spec::Spec(const Params& params)
    : scheme(&named(schemes(), params.word("scheme"))),
      multiply(params.word("op") == "multiply"),
      element(params.word("type") == "int32" ? kernels::Element::int32 : kernels::Element::float32),
      kernel(params.word("kernel")),
      n(params.size("n")),
      threads(params.integer("threads")),
      chunks(params.integer("chunks")),
      stores(stores_of(params)) {}

Tools::Tools(const Spec& spec) : pool(spec.threads) {
    stream.handle();
    stream.wait();
    const kernels::MatrixKernels& all = kernels::cuda_matrix();
    if (spec.kernel == "cublas") {
        blas.emplace(stream);
    } else if (spec.multiply) {
        kernel = spec.kernel == "naive" ? all.multiply_naive : all.multiply_tiled;
    } else {
        kernel = all.add;
    }
}

Workspace::Workspace(const Spec& spec, Tools& tools)
    : spec_(spec),
      tools_(tools),
      a_(spec.scheme->input, spec.bytes(spec.all_rows().count)),
      b_(spec.scheme->input, a_.gpu_side().bytes),
      c_(spec.scheme->output, a_.gpu_side().bytes) {}

Workspace::Workspace(const Spec& spec, Tools& tools, std::int64_t rows)
    : spec_(spec),
      tools_(tools),
      a_(kernel_side(spec.scheme->input), spec.bytes(rows)),
      b_(kernel_side(spec.scheme->input), spec.bytes(spec.multiply ? spec.all_rows().count : rows)),
      c_(kernel_side(spec.scheme->output), spec.bytes(rows)) {}

void Workspace::write(const Problem& problem, Operands operands, Share rows) {
    const auto job = [&](std::size_t begin, std::size_t end) {
        if ((operands & operand_a) != 0) {
            kernels::host_io().write(a_.words(), begin, end, problem.a(), spec_.stores);
        }
        if ((operands & operand_b) != 0) {
            kernels::host_io().write(b_.words(), begin, end, problem.b(), spec_.stores);
        }
    };
    tools_.pool.split(spec_.n * rows.begin, spec_.n * (rows.begin + rows.count), words_per_line, job);
}

void Workspace::upload(Operands operands, Share rows, gpu::Stream& stream) const {
    if ((operands & operand_a) != 0) {
        a_.upload(stream, spec_.bytes(rows.begin), spec_.bytes(rows.count));
    }
    if ((operands & operand_b) != 0) {
        b_.upload(stream, spec_.bytes(rows.begin), spec_.bytes(rows.count));
    }
}

void Workspace::execute(Share rows, const Buffer& output) {
    if (rows.count == 0) {
        return;
    }
    const std::size_t offset = spec_.bytes(rows.begin);
    const kernels::MatrixOperands operands{.a = a_.gpu_side().device + offset,
                                           .b = b_.gpu_side().device + (spec_.multiply ? 0 : offset),
                                           .c = output.device + offset,
                                           .rows = static_cast<int>(rows.count),
                                           .n = static_cast<int>(spec_.n),
                                           .element = spec_.element};
    if (tools_.blas) {
        tools_.blas->multiply(operands);
    } else {
        tools_.kernel(operands, tools_.stream.handle());
    }
}

void Workspace::download(Share rows, gpu::Stream& stream) const {
    c_.download(stream, spec_.bytes(rows.begin), spec_.bytes(rows.count));
}

void Workspace::read(Share rows) {
    tools_.pool.split(
        spec_.n * rows.begin, spec_.n * (rows.begin + rows.count), words_per_line,
        [&](std::size_t begin, std::size_t end) { checksum_ += kernels::host_io().sum(c_.words(), begin, end); });
}

void Workspace::end_phase(std::size_t phase, Laps* laps) {
    if (laps != nullptr) {
        tools_.stream.wait();
        laps->end(phase);
    }
}

void Workspace::load(const Problem& problem, Laps* laps) {
    write(problem, both_operands, spec_.all_rows());
    end_phase(data_init, laps);
    if (a_.copies()) {
        upload(both_operands, spec_.all_rows(), tools_.stream);
        end_phase(htod, laps);
    }
}

void Workspace::unload(Laps* laps) {
    if (c_.copies()) {
        download(spec_.all_rows(), tools_.stream);
        end_phase(dtoh, laps);
    }
    tools_.stream.wait();
    begin_reading();
    read(spec_.all_rows());
    end_phase(data_read, laps);
}

void Workspace::cycle(const Problem& problem, Laps* laps) {
    load(problem, laps);
    execute(spec_.all_rows());
    end_phase(exec, laps);
    unload(laps);
}

std::string Workspace::check(const Problem& problem) const {
    const Buffer result = c_.cpu_side().on_host();
    const auto* words = result.as<const std::uint32_t>();
    std::string wrong = problem.check(words);
    if (wrong.empty() && kernels::portable_host_io().sum(words, 0, spec_.n * spec_.n) != checksum_) {
        wrong = "the result is right, but the CPU read something else in the timed cycle";
    }
    return wrong;
}

}  // namespace gpupath::matrix
