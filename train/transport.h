// Texts between the processes of one launch. apps/mpi/ supplies this, in a module of its own, so
// that nothing else needs MPI. No two of its calls overlap.
#ifndef GRADUS_TRANSPORT_H
#define GRADUS_TRANSPORT_H

enum { GRD_LONGEST_MESSAGE = 32768 };

// A process's place among the others.
typedef struct {
    int rank, ranks;
    int neighbours; // ranks on its machine, with itself
    int sharers;    // those of them that may run on its CPUs
} grd_place;

typedef struct {
    grd_place place;
    void (*send)(int rank, const char *text);
    // Never waits. Returns the sender's rank, or -1.
    int (*receive)(char text[GRD_LONGEST_MESSAGE]);
    // Waits for all ranks, calling `pause` as it does.
    void (*close)(void (*pause)(void));
} grd_transport;

// The module's one symbol, grd_transport_open. False if the MPI library cannot work with threads.
typedef bool grd_transport_opener(grd_transport *transport);

#endif
