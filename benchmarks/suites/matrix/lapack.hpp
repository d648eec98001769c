// A LAPACK that is loaded at run time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "benchmarks/platform/library.hpp"
#include "benchmarks/suites/matrix/invertible.hpp"

namespace gpupath::matrix {

class Lapack {
  public:
    // Both start with getrf. The first does less arithmetic, and the second may use threads better.
    enum class Method : bool { getri, getrs };

    // The named file, or else the first threaded LAPACK that is installed. Throws Skip if there is none.
    static Lapack open(const std::string& file);

    [[nodiscard]] std::string file() const;
    // As it describes itself, or unknown.
    [[nodiscard]] std::string version() const;
    // Whether it has a known way to set its threads.
    [[nodiscard]] bool threaded() const { return set_threads_ != nullptr && get_threads_ != nullptr; }
    // Returns how many it then says that it uses.
    [[nodiscard]] int use_threads(int threads) const;

    // Makes room, outside the time.
    void prepare(const Invertible& shape);
    // Copies `a` to where the method overwrites it, for `invert`.
    void load(Method method, const std::byte* a, std::byte* inverse);
    void invert(Method method, std::byte* inverse);

  private:
    explicit Lapack(const std::string& file, const std::string& fallback_directory = {});
    std::byte* place_of_factors(Method method, std::byte* inverse);
    [[nodiscard]] void* find(const std::string& symbol) const;
    [[nodiscard]] void* routine(const char* name) const;
    [[nodiscard]] void* of_openblas(const char* name) const;

    gpu::Library library_;
    std::string problem_;
    // Around each routine's name.
    std::string prefix_;
    std::string suffix_;
    void (*set_threads_)(int) = nullptr;
    int (*get_threads_)() = nullptr;

    // Integers go by address, so on a little-endian processor these serve a library with 32-bit ones too.
    using Integer = std::int64_t;
    void (*getrf_)(const Integer*, const Integer*, void*, const Integer*, Integer*, Integer*) = nullptr;
    void (*getri_)(const Integer*, void*, const Integer*, const Integer*, void*, const Integer*, Integer*) = nullptr;
    void (*getrs_)(const char*, const Integer*, const Integer*, const void*, const Integer*, const Integer*, void*,
                   const Integer*, Integer*, std::size_t) = nullptr;
    Invertible shape_{};
    std::vector<Integer> pivots_;
    // For getri's blocks, or getrs's factors.
    std::vector<double> work_;
};

}  // namespace gpupath::matrix
