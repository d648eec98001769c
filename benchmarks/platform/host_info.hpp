// What Linux says about this process and its node.
#pragma once

#include <string>
#include <vector>

namespace gpupath {

std::string host_name();
std::string cpu_model();
std::vector<int> allowed_cpus();
// As in 0-3,8.
std::string format_cpus(const std::vector<int>& sorted);
std::vector<int> numa_nodes_of(const std::vector<int>& cpus);
// -1 where the platform does not say.
int numa_node_of_pci_device(const std::string& bus);
// The free memory, or the control group's limit if that is lower.
double available_host_bytes();
// How long this thread has been ready to run while another had its CPU. Always 0 where Linux does not count it.
double seconds_without_cpu();
// How much memory this process may lock. Infinite if there is no limit.
double lockable_bytes();
bool has_rdma_device();
// Empty for a process that is not visible from here.
std::string process_name(int pid);
}  // namespace gpupath
