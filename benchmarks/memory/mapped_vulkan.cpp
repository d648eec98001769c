// A BAR mapping through Vulkan: memory that is both device-local and host-visible is mapped for the CPU,
// exported as a file descriptor and imported into CUDA. It needs no kernel module.
#define VK_NO_PROTOTYPES
#include <fmt/format.h>
#include <vulkan/vulkan.h>

#include <vector>

#include "benchmarks/base/errors.hpp"
#include "benchmarks/base/units.hpp"
#include "benchmarks/memory/mapped.hpp"
#include "benchmarks/platform/gpu/runtime.hpp"
#include "benchmarks/platform/library.hpp"
#include "build_info.hpp"

namespace gpupath {
namespace {

const gpu::Library& loader() {
    static const gpu::Library library = [] {
        // NVIDIA's Vulkan driver needs these even with no display, and compute nodes often lack them.
        for (const char* name : {"libX11.so.6", "libXext.so.6", "libEGL.so.1"}) {
            const gpu::Library needed(name, build::vulkan_library_directory);
        }
        return gpu::Library("libvulkan.so.1", build::vulkan_library_directory);
    }();
    return library;
}

#define VULKAN(name) loader().function<std::remove_pointer_t<PFN_##name>>(#name)

void check(VkResult result, const char* call) {
    if (result != VK_SUCCESS) {
        throw std::runtime_error(fmt::format("{} returned {}", call, static_cast<int>(result)));
    }
}

template <class Struct>
Struct typed(VkStructureType type) {
    Struct structure{};
    structure.sType = type;
    return structure;
}

std::shared_ptr<VkInstance_T> create_instance() {
    auto application = typed<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    application.apiVersion = VK_API_VERSION_1_1;
    auto info = typed<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    info.pApplicationInfo = &application;
    VkInstance instance = nullptr;
    const VkResult result = VULKAN(vkCreateInstance)(&info, nullptr, &instance);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
        throw std::runtime_error("the loader found no driver that works; VK_DRIVER_FILES can name nvidia_icd.json");
    }
    check(result, "vkCreateInstance");
    return {instance, [destroy = VULKAN(vkDestroyInstance)](VkInstance done) { destroy(done, nullptr); }};
}

VkPhysicalDevice find_card(VkInstance instance, const std::string& uuid) {
    std::uint32_t count = 0;
    check(VULKAN(vkEnumeratePhysicalDevices)(instance, &count, nullptr), "vkEnumeratePhysicalDevices");
    std::vector<VkPhysicalDevice> cards(count);
    check(VULKAN(vkEnumeratePhysicalDevices)(instance, &count, cards.data()), "vkEnumeratePhysicalDevices");
    for (VkPhysicalDevice card : cards) {
        auto id = typed<VkPhysicalDeviceIDProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
        auto properties = typed<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
        properties.pNext = &id;
        VULKAN(vkGetPhysicalDeviceProperties2)(card, &properties);
        if (gpu::format_uuid(id.deviceUUID) == uuid) {
            return card;
        }
    }
    throw std::runtime_error("no Vulkan device is " + uuid);
}

std::uint32_t find_bar_memory(VkPhysicalDevice card) {
    constexpr VkMemoryPropertyFlags wanted = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                             VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkPhysicalDeviceMemoryProperties memory{};
    VULKAN(vkGetPhysicalDeviceMemoryProperties)(card, &memory);
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
        if ((memory.memoryTypes[type].propertyFlags & wanted) == wanted) {
            return type;
        }
    }
    throw std::runtime_error("the GPU offers no device memory that the host can see");
}

std::shared_ptr<VkDevice_T> create_device(const std::shared_ptr<VkInstance_T>& instance, VkPhysicalDevice card) {
    const float priority = 0;
    auto queue = typed<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
    queue.queueCount = 1;
    queue.pQueuePriorities = &priority;
    const char* extension = VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME;
    auto info = typed<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
    info.queueCreateInfoCount = 1;
    info.pQueueCreateInfos = &queue;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &extension;
    VkDevice device = nullptr;
    check(VULKAN(vkCreateDevice)(card, &info, nullptr, &device), "vkCreateDevice");
    return {device, [instance, destroy = VULKAN(vkDestroyDevice)](VkDevice done) { destroy(done, nullptr); }};
}

Buffer map(const std::shared_ptr<VkDevice_T>& device, std::uint32_t memory_type, std::size_t bytes) {
    auto exported = typed<VkExportMemoryAllocateInfo>(VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO);
    exported.handleTypes = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    auto allocation = typed<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
    allocation.pNext = &exported;
    allocation.allocationSize = round_up<std::size_t>(bytes, 65536);
    allocation.memoryTypeIndex = memory_type;

    VkDeviceMemory memory = VK_NULL_HANDLE;
    VkResult result = VULKAN(vkAllocateMemory)(device.get(), &allocation, nullptr, &memory);
    // Freeing also unmaps, and does nothing for a null handle.
    const std::shared_ptr<void> owner(nullptr,
                                      [=, free = VULKAN(vkFreeMemory)](void*) { free(device.get(), memory, nullptr); });
    void* host = nullptr;
    if (result == VK_SUCCESS) {
        result = VULKAN(vkMapMemory)(device.get(), memory, 0, VK_WHOLE_SIZE, 0, &host);
    }
    if (result != VK_SUCCESS) {
        throw Skip(SkipCode::no_mapping,
                   fmt::format("Vulkan cannot map {} of device memory (error {})",
                               format_bytes(static_cast<double>(bytes)), static_cast<int>(result)),
                   "choose a smaller size, or enable resizable BAR");
    }

    auto request = typed<VkMemoryGetFdInfoKHR>(VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR);
    request.memory = memory;
    request.handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    const auto get_descriptor =
        reinterpret_cast<PFN_vkGetMemoryFdKHR>(VULKAN(vkGetDeviceProcAddr)(device.get(), "vkGetMemoryFdKHR"));
    int descriptor = -1;
    check(get_descriptor(device.get(), &request, &descriptor), "vkGetMemoryFdKHR");

    // A pair's second member is destroyed first, so CUDA releases the memory before Vulkan frees it.
    const gpu::Memory imported = gpu::runtime().import_memory(descriptor, allocation.allocationSize);
    return {.host = static_cast<std::byte*>(host),
            .device = imported.get(),
            .owner = std::make_shared<std::pair<std::shared_ptr<void>, gpu::Memory>>(owner, imported)};
}

}  // namespace

Mapper open_vulkan() {
    const auto instance = create_instance();
    VkPhysicalDevice card = find_card(instance.get(), gpu::runtime().current_uuid());
    const std::uint32_t memory_type = find_bar_memory(card);
    return [device = create_device(instance, card), memory_type](std::size_t bytes) {
        return map(device, memory_type, bytes);
    };
}

}  // namespace gpupath
