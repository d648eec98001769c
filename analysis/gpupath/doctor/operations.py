"""What the doctor tries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Operation:
    name: str
    title: str
    # For gpupath-bench, with {} for the memory.
    template: str
    memory: str
    # Makes gpupath-bench skip the GPU cases that need this operation.
    skip_variable: str = ""
    ranks: int = 2
    one_node: bool = False
    launcher: tuple[str, ...] = ()

    def arguments(self) -> list[str]:
        return [*self.template.format(self.memory).split(), "--budget=20ms", "--precision=100"]


# MPI has a protocol for each range of sizes. Large comes first, so that no forecast skips it.
_SEND = "p2p --path=direct --test=latency --src={} --bytes=4M,128K,32K,1K,8"
_DATATYPE = "halo --path=direct --pack=datatype --memory={} --cells=8"
_COLLECTIVE = "collective --path=direct --type=int32 --memory={} --bytes=4K"
_PUT = "p2p --path=rma --test=latency --src={} --bytes=1M,8"
_IPC = "p2p --path=ipc --test=latency --src={} --bytes=64K"
_MAPPING = "transfer --direction=h2d --memory={} --method=cpu --bytes=4K"

HOST_SEND = Operation("host-send", "send from host memory", _SEND, "pageable")
HOST_DATATYPE = Operation("host-datatype", "derived datatype in host memory", _DATATYPE, "pageable")
HOST_COLLECTIVE = Operation("host-collective", "collective in host memory", _COLLECTIVE, "pageable")
SEND = Operation("send", "send from device memory", _SEND, "device", "GPUPATH_SKIP_SEND")
ASYNC = Operation("async", "send from cudaMallocAsync memory", _SEND, "async", "GPUPATH_SKIP_ASYNC")
DATATYPE = Operation("datatype", "derived datatype in device memory", _DATATYPE, "device", "GPUPATH_SKIP_DATATYPE")
COLLECTIVE = Operation("collective", "collective in device memory", _COLLECTIVE, "device", "GPUPATH_SKIP_COLLECTIVE")
PUT = Operation("put", "one-sided put into device memory", _PUT, "device", "GPUPATH_SKIP_PUT")
IPC = Operation("ipc", "CUDA IPC", _IPC, "device", "GPUPATH_SKIP_IPC", one_node=True)
MAPPING = Operation("mapping", "BAR mapping", _MAPPING, "mapped", "GPUPATH_SKIP_MAPPING", ranks=1)

# These hand a device pointer to MPI.
THROUGH_MPI = (SEND, ASYNC, DATATYPE, COLLECTIVE)
ON_GPU = (*THROUGH_MPI, PUT, IPC, MAPPING)
ON_HOST = (HOST_SEND, HOST_DATATYPE, HOST_COLLECTIVE)
