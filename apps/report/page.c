// report.html: one file, with no script and nothing to fetch.
#include "apps/command.h"
#include "apps/escape.h"
#include "apps/report/report.h"

#include <stdlib.h>

static const char style[] =
    "body{font:15px/1.5 "
    "system-ui,sans-serif;color:#1a1a1a;background:white;max-width:1320px;margin:2em "
    "auto;padding:0 1em}\n"
    "h2{margin-top:1.8em;border-bottom:1px solid #ddd}\n"
    ".wide{overflow-x:auto}\n"
    "table{border-collapse:collapse;border-block:2px "
    "solid;font-variant-numeric:tabular-nums;margin:.6em 0}\n"
    "th,td{text-align:left;padding:.25em .9em;white-space:nowrap}\n"
    "th{border-bottom:1px solid}\n"
    "tr:nth-child(odd) td{background:#f5f5f5}\n"
    ".note{color:#555;font-size:14px;margin:.2em 0;max-width:62em}\n"
    ".plot{max-width:100%;height:auto;vertical-align:top;margin-top:1em}\n"
    ".plot:has(.curve:hover) .curve:not(:hover){opacity:.12}\n"
    "pre{background:#f5f5f5;padding:.8em;white-space:pre-wrap;overflow-wrap:anywhere}\n";

static void put_figures(FILE *file, const report *r) {
    const standings *s = &r->standings;
    const int plotted = (int)json_array_size(r->figures);
    bool tuned = false, traced = false;
    for (int i = 0; i < s->count; i++) {
        tuned |= s->entrants[i].trial;
        traced =
            traced ||
            grd_exists(
                grd_run_path(json_string_value(s->entrants[i].run->path), GRD_TRACE_FILE).text);
    }
    fputs("<h2>Curves</h2>\n<p class='note'>Lines are means over the finished seeds, and bands "
          "reach one standard deviation "
          "to each side. Point at a name to pick out its curve. Each plot is also a file in "
          "plots/.</p>\n",
          file);
    if (!tuned)
        fputs("<p class='note'>With --tune, or rates such as sgd:lr=0.03/0.1/0.3, a plot shows the "
              "sensitivity to the rate.</p>\n",
              file);
    if (!traced)
        fputs("<p class='note'>With --trace, plots show the norms and the optimizers' own measures "
              "at each step.</p>\n",
              file);
    if (plotted < s->columns)
        fprintf(file, "<p class='note'>Only the first %d columns are plotted.</p>\n", plotted);
    for (int column = 0; column < plotted; column++) {
        const json_t *figures = json_array_get(r->figures, column);
        fputs("<div>\n", file);
        for (int i = 0; i < (int)json_array_size(figures); i++) fputs(text_at(figures, i), file);
        fputs("</div>\n", file);
    }
}

static void put_commands(FILE *file, const report *r) {
    const standings *s = &r->standings;
    fputs("<h2>To repeat it</h2>\n", file);
    const size_t comparisons = json_array_size(s->results->manifests);
    for (size_t i = 0; i < comparisons; i++) {
        fputs("<pre>", file);
        put_command(file, json_object_get(json_array_get(s->results->manifests, i), "command"),
                    put_xml);
        fputs("</pre>\n", file);
    }
    fprintf(file, "<details%s><summary>Each run alone, from the folder of this page</summary><pre>",
            comparisons ? "" : " open");
    for (const entrant *e = s->entrants; e < s->entrants + s->count; e++)
        put_train_command(file, "--recipe",
                          grd_run_path(relative_path(r, e->run).text, GRD_CONFIG_FILE).text,
                          e->run->config, json_object_get(e->run->summary, "gpu"), put_xml);
    fputs("</pre></details>\n", file);
}

void write_page(FILE *file, const void *content) {
    const report *r = content;
    fprintf(file,
            PAGE_OPENING
            "<meta name='viewport' content='width=device-width'>\n<title>Gradus report</title>\n"
            "<style>\n%s</style>\n<h1>Gradus report</h1>\n<h2>Accuracy</h2>\n",
            style);
    write_html_table(file, &r->sheets.accuracy);
    write_html_table(file, &r->sheets.leads);
    put_figures(file, r);
    fputs("<h2>Time to a target</h2>\n", file);
    write_html_table(file, &r->sheets.time_to_target);
    put_commands(file, r);
}
