// Runs one rule over one group of parameters: holds its state, and sweeps slice by slice.
#ifndef GRADUS_DRIVER_H
#define GRADUS_DRIVER_H

#include <gradus/rule.h>

#include "src/base.h"

typedef struct {
    grd_slice slice;
    const grd_param *param;
    grd_selection kind;
    bool is_weight;
} grd_stretch;

typedef struct grd_driver {
    const grd_device *device;
    const grd_spec *spec;
    grd_stretch *stretches; // in the parameters' order
    int count;
    grd_pages pages;  // that hold them
    float grad_scale; // of this step's clipping
    float *workspace; // if the rule orthogonalises
} grd_driver;

// One sweep over a driver's stretches.
typedef struct grd_sweep_job {
    grd_stretch *stretches;
    int count;
    grd_selection selection;
    float scale, coupled, decoupled;
    bool all_decay;
} grd_sweep_job;

// Gives the slice this sweep's factors. False if the sweep passes its stretch by.
GRD_INLINE bool grd_sweep_takes(const grd_sweep_job *job, const grd_stretch *s, grd_slice *slice) {
    const bool decays = job->all_decay || s->is_weight;
    slice->scale = job->scale;
    slice->coupled = decays ? job->coupled : 0;
    slice->decoupled = decays ? job->decoupled : 0;
    return s->kind & job->selection;
}

static inline const grd_rule *grd_rule_of(const grd_spec *spec) {
    return (const grd_rule *)spec->kind;
}

// Adds the parameter's slices. Each of its states takes whole lines, from `states` on.
void grd_driver_add(grd_driver *driver, const grd_param *param, grd_selection kind, float *states);

// In floats.
size_t grd_orthogonalise_workspace(const grd_device *device, const grd_param *param);

#endif
