// Small datasets in the real file formats. Image i has the class i % SAMPLE_CLASSES, which shows as
// the position of a bright stripe in its noise.
#ifndef GRADUS_TEST_SAMPLES_H
#define GRADUS_TEST_SAMPLES_H

#include "tests/support/support.h"

enum { SAMPLE_CLASSES = 4, SAMPLE_TRAIN = 200, SAMPLE_TEST = 50 };
enum { IDX_HEIGHT = 12, IDX_WIDTH = 9 };

uint8_t sample_pixel(int image, int channel, int y, int x);

// Each makes its folder.
void write_idx_samples(const char *folder, bool gzipped);
void write_cifar_samples(const char *folder, int classes);

#endif
