// A grid on several processes. Rank 0 has the queue, and the others' workers ask it for jobs.
#ifndef GRADUS_RANKS_H
#define GRADUS_RANKS_H

#include "train/queue.h"
#include "train/transport.h"

// Rank 0: hands the queue's jobs to the other ranks.
typedef struct {
    const grd_transport *transport;
    grd_queue *queue; // NULL sends the ranks home
    int gone;         // ranks that will ask no more
} grd_hub;

// Answers what has come to a hub. Returns false once all other ranks have gone.
bool grd_hub_serve(void *context);

// Returns once all other ranks have gone.
void grd_hub_close(grd_hub *hub);

// Any other rank: trains what rank 0 hands it, until there is no more or `goes_on` returns false.
// It fails if it cannot take part, and leaves the jobs to the others.
bool grd_rank_work(const grd_transport *transport, grd_config *config, bool (*goes_on)(void),
                   grd_error *error);

#endif
