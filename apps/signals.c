#include "apps/command.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int caught;

static void note_signal(int number) { caught = number; }

// A reader of the progress lines that goes away costs nothing, and a limit on file sizes is an
// error like a full disk.
void catch_signals(void) {
    const struct sigaction action = {.sa_handler = note_signal,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

int caught_signal(void) { return caught; }
