// Jordan et al., "Muon: An optimizer for hidden layers in neural networks". Hidden matrices follow
// their orthogonalised Nesterov momentum, and the other parameters AdamW.
#include "optim/rules/moments.h"

enum { M, V, STATES }; // only AdamW has a V

GRD_INLINE void look_ahead(const void *context, grd_element *e) {
    const weights *w = (const weights *)context;
    e->g = blend(*w, average_in(*w, &e->state[M], e->g), e->g);
}
GRD_FILTER(nesterov, look_ahead, weights, 1);

GRD_INLINE void follow(const void *lr, grd_element *e) { e->change = *(const float *)lr * e->g; }
GRD_UPDATE(descend, follow, float, 0);

#ifndef __CUDACC__
void grd_step_orthogonally(const grd_step *s) {
    grd_step filtered = *s;
    filtered.plain = true;
    grd_orthogonalise(s, (int)grd_number(s->spec, "iterations"));
    grd_sweep_run(&filtered, &descend, &(float){(float)s->lr});
}

static void step(const grd_step *s) {
    const weights w = keeping(grd_number(s->spec, "momentum"));
    grd_step hidden = *s, rest = *s;
    hidden.selection = GRD_HIDDEN_MATRICES;
    grd_sweep_run(&hidden, &nesterov, &w);
    if (grd_number(s->spec, "rescale") != 0) grd_rescale(&hidden);
    grd_step_orthogonally(&hidden);

    rest.selection = GRD_VECTORS | GRD_OUTPUT_MATRIX;
    rest.lr = s->lr * grd_number(s->spec, "adam-ratio");
    grd_adam_step(&rest);
}

static const grd_option options[] = {
    {"momentum", GRD_REAL, "0.95", "[0, 1)", "how much of a matrix's momentum a step keeps"},
    ORTHOGONAL_OPTIONS,
    {"rescale", GRD_SWITCH, NULL, NULL,
     "scales each matrix to a norm of sqrt(outputs) before its update"},
    {"adam-ratio", GRD_REAL, "0.15", "[0, inf)", "AdamW's rate for the rest, as a multiple of lr"},
    MOMENT_OPTIONS,
    {}};

const grd_rule grd_muon = {{"muon", "orthogonalised momentum (Jordan et al.)", options,
                            "lr=0.02,weight-decay=0.01,decoupled=true"},
                           STATES,
                           step,
                           .orthogonalises = true};
#endif
