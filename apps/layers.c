// The layer table.
#include "apps/command.h"

#include <string.h>

double forward_flops(const grd_graph *graph) {
    double flops = 0;
    grd_layer layer;
    for (int i = 0; grd_graph_layer(graph, i, &layer); i++) flops += 2 * layer.multiply_adds;
    return flops;
}

void print_layers(const grd_graph *graph) {
    static const char row[] = "%-24s %-11s %14s %12s %16s\n";
    printf(row, "layer", "op", "output", "parameters", "multiply-adds");
    grd_layer layer;
    for (int i = 0; grd_graph_layer(graph, i, &layer); i++) {
        const bool of_the_loss =
            i > 0 && (strcmp(layer.op, "input") == 0 || strcmp(layer.op, "cross-entropy") == 0);
        if (of_the_loss) continue;
        printf(row, layer.name, layer.op, grd_shape_text(layer.shape).text,
               layer.params ? with_commas((double)layer.params).text : "",
               layer.multiply_adds > 0 ? with_commas(layer.multiply_adds).text : "");
    }
    printf(row, "total", "", "", with_commas((double)grd_graph_size(graph)).text,
           with_commas(forward_flops(graph) / 2).text);
}
