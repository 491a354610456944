#include "apps/progress.h"

#include "apps/command.h"
#include "src/base.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LONGEST_BAR = 30 };
static const double seconds_between_draws = 0.1;

progress_bar start_bar(void) {
    const char *kind = getenv("TERM");
    return (progress_bar){isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0),
                          grd_seconds(), 0, .done_before = -1};
}

static int terminal_width(void) {
    struct winsize size = {};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return size.ws_col ? size.ws_col : 80;
}

static short_text epoch_label(const grd_run *run, const grd_progress *progress) {
    short_text label = {""};
    const int digits = snprintf(NULL, 0, "%d", run->epochs);
    grd_append(label.text, sizeof label.text, "epoch %*d/%d", digits, progress->epoch, run->epochs);
    return label;
}

bool bar_is_due(const progress_bar *bar) {
    return bar->terminal && grd_seconds() - bar->drawn_at >= seconds_between_draws;
}

void show_bar(progress_bar *bar, const char *label, double done, const char *figures) {
    const double now = grd_seconds();
    if (bar->done_before < 0) *bar = (progress_bar){bar->terminal, now, now, done};
    if (!bar_is_due(bar) || done <= bar->done_before) return;
    bar->drawn_at = now;

    char line[512] = "";
    grd_append(line, sizeof line, "%s [", label);
    const int width = terminal_width() - 1;
    const int length = grd_clamp(width - 55 - (int)strlen(label), 0, LONGEST_BAR);
    for (int i = 0; i < length; i++)
        grd_append(line, sizeof line, "%c", i + 0.5 < done * length ? '#' : '.');
    grd_append(line, sizeof line, "] %3.0f%%  %s left  %s", 100 * done,
               as_duration((now - bar->start) * (1 - done) / (done - bar->done_before)).text,
               figures);
    fprintf(stderr, "\r%.*s\033[K", width, line);
}

void clear_bar(const progress_bar *bar) {
    if (bar->terminal) fputs("\r\033[K", stderr);
}

void show_download(void *context, const char *name, double done) {
    static progress_bar bar; // there is one download at a time
    (void)context;
    if (done < 0) {
        clear_bar(&bar);
        fprintf(stderr, "fetching %s\n", name);
        bar = start_bar();
    } else if (done < 1) {
        show_bar(&bar, name, done, "");
    } else {
        clear_bar(&bar);
    }
}

void show_step(progress_bar *bar, const grd_run *run, const grd_progress *progress) {
    char figures[128] = "";
    grd_append(figures, sizeof figures, "loss %.3f  %s images/s", grd_mean_loss(progress->train),
               with_commas((double)progress->images / progress->train_seconds).text);
    show_bar(bar, epoch_label(run, progress).text,
             (double)progress->steps / (double)run->learner.schedule.steps, figures);
}

void show_epoch(const progress_bar *bar, const grd_run *run, const grd_progress *progress) {
    clear_bar(bar);
    const char *const names[] = {"train", "val", "test"};
    const grd_score scores[] = {progress->train, progress->validation, progress->test};
    char line[256] = "";
    for (int i = 0; i < GRD_COUNT(scores); i++)
        if (scores[i].images)
            grd_append(line, sizeof line, "  %s %5.2f%% (loss %.4f)", names[i],
                       grd_accuracy(scores[i]), grd_mean_loss(scores[i]));
    fprintf(stderr, "%s%s  %s\n", epoch_label(run, progress).text, line,
            as_duration(progress->epoch_seconds).text);
}
