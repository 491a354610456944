// Numbers, as people read them.
#include "apps/command.h"

#include "src/gpu.h"

#include <math.h>
#include <string.h>

short_text with_commas(double number) {
    short_text digits = {""}, result = {""};
    grd_append(digits.text, sizeof digits.text, "%.0f", number);
    for (size_t i = 0, length = strlen(digits.text); i < length; i++)
        grd_append(result.text, sizeof result.text, "%s%c", i && (length - i) % 3 == 0 ? "," : "",
                   digits.text[i]);
    return result;
}

short_text as_duration(double seconds) {
    short_text result = {""};
    const long whole = lround(seconds);
    if (whole >= 3600)
        grd_append(result.text, sizeof result.text, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
    else if (whole >= 60)
        grd_append(result.text, sizeof result.text, "%ldm%02lds", whole / 60, whole % 60);
    else
        grd_append(result.text, sizeof result.text, "%.*fs", whole < 10, seconds);
    return result;
}

short_text as_device(const grd_learner *learner) {
    short_text result = {""};
    if (learner->device.gpu)
        grd_append(result.text, sizeof result.text, "%s, %s", learner->device.gpu->name,
                   grd_precision_name(learner));
    else
        grd_append(result.text, sizeof result.text, "%s, %s, %d thread%s",
                   grd_isa_name(learner->device.isa), grd_precision_name(learner),
                   learner->device.threads, learner->device.threads > 1 ? "s" : "");
    return result;
}

void note_precision(grd_precision given, const grd_config *config) {
    if (given != grd_config_number(config, "precision"))
        fputs("gradus: bf16 needs the 16-bit dot products of AVX-512 VNNI, which are not available "
              "here; using fp32\n",
              stderr);
}

void print_notes(const grd_dataset *dataset) {
    for (const char *line = dataset->notes; *line;
         line += strcspn(line, "\n"), line += *line != '\0')
        fprintf(stderr, "gradus: %.*s\n", (int)strcspn(line, "\n"), line);
}

void note_held_out(const grd_dataset *dataset) {
    if (dataset->held_out)
        fprintf(stderr,
                "gradus: there is no test part, so %s images are held out as one: a fifth of each "
                "class, and the same in every run\n",
                with_commas(dataset->test.count).text);
}

void print_json(const json_t *value) { grd_write_json(stdout, value); }
