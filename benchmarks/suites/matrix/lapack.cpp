#include "benchmarks/suites/matrix/lapack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <filesystem>

#include "benchmarks/base/errors.hpp"
#include "build_info.hpp"

namespace gpupath::matrix {
namespace {

static_assert(std::endian::native == std::endian::little);

// More than any LAPACK's block size, which is the columns of work space that getri wants.
constexpr std::size_t most_block_columns = 512;

template <class Function>
void assign(Function*& function, void* address) {
    function = reinterpret_cast<Function*>(address);
}

void check(std::int64_t info, const char* routine) {
    if (info != 0) {
        throw std::runtime_error(fmt::format("LAPACK's {} gave info = {}", routine, static_cast<std::int32_t>(info)));
    }
}

}  // namespace

Lapack::Lapack(const std::string& file, const std::string& fallback_directory) : library_(file, fallback_directory) {
    if (!library_.loaded()) {
        const char* cause = dlerror();
        problem_ = cause != nullptr ? cause : "it was not found";
        return;
    }
    // The OpenBLAS in NumPy's and SciPy's wheels has names of its own.
    for (const auto& [prefix, suffix] : {std::pair{"", ""}, {"", "64_"}, {"scipy_", ""}, {"scipy_", "64_"}}) {
        prefix_ = prefix;
        suffix_ = suffix;
        if (routine("dgetrf") != nullptr) {
            break;
        }
    }
    if (routine("dgetrf") == nullptr) {
        problem_ = "it has no dgetrf";
    }
    assign(set_threads_, of_openblas("set_num_threads"));
    assign(get_threads_, of_openblas("get_num_threads"));
    for (const auto& [set, get] : {std::pair{"MKL_Set_Num_Threads", "MKL_Get_Max_Threads"},
                                   {"flexiblas_set_num_threads", "flexiblas_get_num_threads"},
                                   {"omp_set_num_threads", "omp_get_max_threads"}}) {
        if (!threaded()) {
            assign(set_threads_, find(set));
            assign(get_threads_, find(get));
        }
    }
}

Lapack Lapack::open(const std::string& file) {
    if (!file.empty()) {
        Lapack named(file);
        return named.problem_.empty()
                   ? named
                   : throw Failure(FailureCode::error,
                                   fmt::format("{} cannot serve as LAPACK ({})", file, named.problem_), "name another");
    }
    for (const char* usual : {"libmkl_rt.so", "libopenblas.so.0", "libflexiblas.so.3", "liblapack.so.3"}) {
        if (Lapack found(usual, build::lapack_library_directory); found.problem_.empty() && found.threaded()) {
            return found;
        }
    }
    throw Skip(SkipCode::missing_library, "no threaded LAPACK was found, and the reference one would flatter the GPU",
               "install OpenBLAS, or name a library with --lapack or GPUPATH_LAPACK");
}

void* Lapack::find(const std::string& symbol) const try {
    return library_.function<void>(symbol.c_str());
} catch (const std::runtime_error&) {
    return nullptr;
}

void* Lapack::routine(const char* name) const { return find(fmt::format("{}{}_{}", prefix_, name, suffix_)); }

void* Lapack::of_openblas(const char* name) const {
    return find(fmt::format("{}openblas_{}{}", prefix_, name, suffix_));
}

std::string Lapack::file() const {
    Dl_info found{};
    dladdr(routine("dgetrf"), &found);
    return std::filesystem::canonical(found.dli_fname);
}

std::string Lapack::version() const {
    if (void* openblas = of_openblas("get_config")) {
        return reinterpret_cast<const char* (*)()>(openblas)();
    }
    if (void* mkl = find("MKL_Get_Version_String")) {
        std::array<char, 256> text{};
        reinterpret_cast<void (*)(char*, int)>(mkl)(text.data(), text.size() - 1);
        return text.data();
    }
    return "unknown";
}

int Lapack::use_threads(int threads) const {
    if (!threaded()) {
        return 1;
    }
    set_threads_(threads);
    return get_threads_();
}

void Lapack::prepare(const Invertible& shape) {
    assign(getrf_, routine(shape.doubles ? "dgetrf" : "sgetrf"));
    assign(getri_, routine(shape.doubles ? "dgetri" : "sgetri"));
    assign(getrs_, routine(shape.doubles ? "dgetrs" : "sgetrs"));
    if (getrf_ == nullptr || getri_ == nullptr || getrs_ == nullptr) {
        throw Failure(FailureCode::error, file() + " lacks getrf, getri or getrs for this type", "name a whole LAPACK");
    }
    shape_ = shape;
    pivots_.resize(shape.n);
    work_.resize(shape.n * std::max(shape.n, most_block_columns));
}

std::byte* Lapack::place_of_factors(Method method, std::byte* inverse) {
    return method == Method::getri ? inverse : reinterpret_cast<std::byte*>(work_.data());
}

void Lapack::load(Method method, const std::byte* a, std::byte* inverse) {
    std::copy_n(a, shape_.bytes(), place_of_factors(method, inverse));
}

void Lapack::invert(Method method, std::byte* inverse) {
    const auto n = static_cast<Integer>(shape_.n);
    std::byte* factors = place_of_factors(method, inverse);
    Integer info = 0;
    getrf_(&n, &n, factors, &n, pivots_.data(), &info);
    check(info, "getrf");
    if (method == Method::getri) {
        const auto room = static_cast<Integer>(shape_.n * most_block_columns);
        getri_(&n, factors, &n, pivots_.data(), work_.data(), &room, &info);
        check(info, "getri");
    } else {
        shape_.write_identity(inverse);
        getrs_("N", &n, &n, factors, &n, pivots_.data(), inverse, &n, &info, 1);
        check(info, "getrs");
    }
}

}  // namespace gpupath::matrix
