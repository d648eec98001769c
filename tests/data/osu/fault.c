// Preloaded into OSU on an MPI of the MPICH family. Rank 1 meets OSU_FAULT when it receives 64 bytes.
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int MPI_Recv(void* buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status* status) {
    const int result = PMPI_Recv(buffer, count, type, from, tag, comm, status);
    const char* fault = getenv("OSU_FAULT");
    if (count != 64 || from != 0) return result;
    if (strcmp(fault, "corrupt") == 0) ((char*)buffer)[5] ^= 1;
    if (strcmp(fault, "crash") == 0) raise(SIGKILL);
    while (strcmp(fault, "hang") == 0) pause();
    return result;
}
