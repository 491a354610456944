// Whether mpirun or its like has started this process, and joining the others if so.
#include "apps/launch.h"

#include "src/base.h"

#include <dlfcn.h>
#include <stdlib.h>

launch how_launched(void) {
    // Open MPI; MPICH, Intel MPI and srun --mpi=pmi2; srun --mpi=pmix.
    static const char *const variables[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"}};
    for (int i = 0; i < GRD_COUNT(variables); i++) {
        const char *rank = getenv(variables[i][0]), *ranks = getenv(variables[i][1]);
        if (rank && ranks)
            return (launch){(int)strtol(rank, NULL, 10), (int)strtol(ranks, NULL, 10),
                            variables[i][1]};
    }
    return (launch){.ranks = 1};
}

// The program's run path leads to the module. MPI's own plug-ins need its symbols.
grd_transport_opener *find_mpi(grd_error *error) {
    if (!GRD_HAS_MPI) {
        grd_error_set(error, GRD_BAD_USAGE,
                      "it was built without MPI (libopenmpi-dev and openmpi-bin)");
        return NULL;
    }
    void *module = dlopen("gradus-mpi.so", RTLD_NOW | RTLD_GLOBAL);
    grd_transport_opener *opener = NULL;
    if (module) *(void **)&opener = dlsym(module, "grd_transport_open");
    if (!opener)
        grd_error_set(error, GRD_FAILED,
                      "its MPI module (the package gradus-mpi) does not load: %s", dlerror());
    return opener;
}

bool join_ranks(launch how, grd_transport *transport, grd_error *error) {
    grd_transport_opener *open_transport = find_mpi(error);
    if (!open_transport) {
        grd_error_set(error, error->status,
                      "%d ranks cannot share this work, since %s. Run it without mpirun, where "
                      "--jobs N shares a machine and --shard I/N several",
                      how.ranks, error->message);
        return false;
    }
    if (!open_transport(transport)) return GRD_FAIL(error, "this MPI does not support threads");
    return transport->place.ranks == how.ranks ||
           GRD_FAIL(error,
                    "%d ranks were started, and MPI sees %d; use the mpirun of the MPI that Gradus "
                    "was built with",
                    how.ranks, transport->place.ranks);
}
