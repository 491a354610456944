#include "apps/progress.h"

#include "apps/command.h"
#include "src/base.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LONGEST_BAR = 30 };
static const double seconds_between_draws = 0.1;

progress_display start_display(const grd_run *run) {
    const char *kind = getenv("TERM");
    return (progress_display){run, isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0),
                              grd_seconds(), 0};
}

static int terminal_width(void) {
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return size.ws_col ? size.ws_col : 80;
}

static short_text epoch_label(const grd_run *run, const grd_progress *progress) {
    short_text label = {""};
    const int digits = snprintf(NULL, 0, "%d", run->epochs);
    grd_append(label.text, sizeof label.text, "epoch %*d/%d", digits, progress->epoch, run->epochs);
    return label;
}

void show_step(progress_display *display, const grd_progress *progress) {
    const double now = grd_seconds();
    if (!display->terminal || now - display->drawn_at < seconds_between_draws) return;
    display->drawn_at = now;

    const double done = (double)progress->steps / (double)display->run->schedule.steps;
    char line[256] = "", figures[128] = "";
    grd_append(figures, sizeof figures, "%3.0f%%  loss %.3f  %s images/s  %s left", 100 * done,
               grd_mean_loss(progress->train),
               with_commas((double)progress->images / progress->train_seconds).text,
               as_duration((now - display->start) * (1 - done) / done).text);
    grd_append(line, sizeof line, "%s [", epoch_label(display->run, progress).text);
    const int width = terminal_width() - 1, bar = grd_clamp(width - 66, 0, LONGEST_BAR);
    for (int i = 0; i < bar; i++)
        grd_append(line, sizeof line, "%c", i + 0.5 < done * bar ? '#' : '.');
    grd_append(line, sizeof line, "] %s", figures);
    fprintf(stderr, "\r%.*s\033[K", width, line);
}

void clear_bar(const progress_display *display) {
    if (display->terminal) fputs("\r\033[K", stderr);
}

void show_epoch(const progress_display *display, const grd_progress *progress) {
    clear_bar(display);
    const char *const names[] = {"train", "val", "test"};
    const grd_score scores[] = {progress->train, progress->validation, progress->test};
    char line[256] = "";
    for (int i = 0; i < GRD_COUNT(scores); i++)
        if (scores[i].images)
            grd_append(line, sizeof line, "  %s %5.2f%% (loss %.4f)", names[i],
                       grd_accuracy(scores[i]), grd_mean_loss(scores[i]));
    fprintf(stderr, "%s%s  %s\n", epoch_label(display->run, progress).text, line,
            as_duration(progress->epoch_seconds).text);
}
