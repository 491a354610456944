#ifndef GRADUS_LAUNCH_H
#define GRADUS_LAUNCH_H

#include <gradus/error.h>

#include "train/transport.h"

// As the environment tells it, without MPI. A plain process is rank 0 of 1.
typedef struct {
    int rank, ranks;
    const char *variable; // that gave the ranks
} launch;

launch how_launched(void);

// Loads the MPI module, and starts nothing.
grd_transport_opener *find_mpi(grd_error *error);

// Starts MPI.
bool join_ranks(launch how, grd_transport *transport, grd_error *error);

#endif
