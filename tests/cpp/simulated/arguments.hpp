// A kernel's arguments as its CPU twin needs them: with the addresses at which the bytes really are.
#pragma once

#include <span>

#include "kernels/bytes.hpp"
#include "kernels/matrix.hpp"
#include "kernels/mesh.hpp"
#include "kernels/stencil.hpp"
#include "tests/cpp/simulated/memory.hpp"

namespace gpupath::simulated {

// A structure that holds pointers needs an overload below, or its twin faults.
template <class T>
T for_twin(T value) {
    return value;
}

template <class T>
T* for_twin(T* pointer) {
    return reinterpret_cast<T*>(for_kernel(pointer));
}

inline kernels::StreamHandle for_twin(kernels::StreamHandle /*stream*/) { return nullptr; }

inline kernels::CopyEnds for_twin(kernels::CopyEnds ends) { return {for_twin(ends.to), for_twin(ends.from)}; }

inline kernels::MatrixOperands for_twin(kernels::MatrixOperands m) {
    return {for_twin(m.a), for_twin(m.b), for_twin(m.c), m.rows, m.n, m.element};
}

inline kernels::Mesh for_twin(kernels::Mesh mesh) { return {for_twin(mesh.pose), for_twin(mesh.vertices), mesh.count}; }

inline kernels::Update for_twin(kernels::Update update) {
    return {for_twin(update.tool), for_twin(update.vertices), update.count};
}

inline kernels::Faces for_twin(kernels::Faces faces) {
    for (void*& packed : std::span(faces.packed, faces.count)) {
        packed = for_twin(packed);
    }
    return faces;
}

inline kernels::GhostStores for_twin(kernels::GhostStores stores) {
    for (kernels::GhostStore& face : std::span(stores.faces, stores.count)) {
        face.to = for_twin(face.to);
    }
    return stores;
}

inline kernels::PackedGhosts for_twin(kernels::PackedGhosts faces) {
    return {for_twin(faces.west), for_twin(faces.east)};
}

}  // namespace gpupath::simulated
