// All that a program needs to train and run networks. Start with learner.h. To write an update
// rule, include rule.h too.
#ifndef GRADUS_GRADUS_H
#define GRADUS_GRADUS_H

#include "classifier.h"
#include "custom.h"
#include "learner.h"
#include "optim.h"
#include "plan.h"
#include "weights.h"

GRD_BEGIN

const char *grd_version(void); // of the library that is running, as in "0.2.0"

GRD_END

#endif
