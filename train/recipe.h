// The recipes that ship with the program. The build makes this table from recipes/*.json.
#ifndef GRADUS_RECIPE_H
#define GRADUS_RECIPE_H

#include <gradus/options.h>

typedef struct {
    grd_kind kind;
    const unsigned char *json;
} grd_recipe;

extern const grd_recipe grd_shipped_recipes[]; // ends with a zeroed one

#endif
