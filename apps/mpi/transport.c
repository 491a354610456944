// The transport over MPI. Its blocking calls spin, which would take a core from the training, so
// nothing here waits for long. An error of MPI's own ends the whole launch, as is its default.
#include "train/transport.h"

#include <mpi.h>
#include <sched.h>
#include <string.h>

static void send_text(int rank, const char *text) {
    MPI_Send(text, (int)strlen(text) + 1, MPI_CHAR, rank, 0, MPI_COMM_WORLD);
}

// A first probe may only set the delivery going.
static int receive_text(char text[GRD_LONGEST_MESSAGE]) {
    int arrived = 0;
    MPI_Status status;
    for (int i = 0; i < 2 && !arrived; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &arrived, &status);
    if (!arrived) return -1;
    MPI_Recv(text, GRD_LONGEST_MESSAGE, MPI_CHAR, status.MPI_SOURCE, 0, MPI_COMM_WORLD, &status);
    return status.MPI_SOURCE;
}

static void close_all(void (*pause)(void)) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        pause();
    MPI_Finalize();
}

// The sharers are the most ranks that may run on any one of this rank's CPUs.
static void count_neighbours(grd_place *place) {
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &place->neighbours);
    cpu_set_t mine;
    CPU_ZERO(&mine);
    sched_getaffinity(0, sizeof mine, &mine);
    int users[CPU_SETSIZE];
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) users[cpu] = CPU_ISSET(cpu, &mine) != 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
    MPI_Comm_free(&machine);
    place->sharers = 1;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mine) && users[cpu] > place->sharers) place->sharers = users[cpu];
}

__attribute__((visibility("default"))) grd_transport_opener grd_transport_open;

bool grd_transport_open(grd_transport *transport) {
    int threading = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading);
    *transport = (grd_transport){.send = send_text, .receive = receive_text, .close = close_all};
    MPI_Comm_rank(MPI_COMM_WORLD, &transport->place.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &transport->place.ranks);
    count_neighbours(&transport->place);
    return threading >= MPI_THREAD_SERIALIZED;
}
