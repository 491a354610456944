#include "tests/support/samples.h"

#include <arpa/inet.h>
#include <zlib.h>

uint8_t sample_pixel(int image, int channel, int y, int x) {
    const int noise =
        grd_random_below(grd_key_for(image, "pixel"), (channel * 32 + y) * 32 + x, 100);
    return (uint8_t)(noise + 20 * channel + (y / 3 == image % SAMPLE_CLASSES ? 110 : 1));
}

static gzFile create(const char *folder, const char *name, bool gzipped) {
    MUST(grd_make_folders(folder, &error));
    grd_path path = grd_path_join(folder, name);
    grd_append(path.text, sizeof path.text, "%s", gzipped ? ".gz" : "");
    gzFile file = gzopen(path.text, gzipped ? "wb" : "wbT");
    assert_non_null(file);
    return file;
}

static void put_image(gzFile file, int image, grd_shape shape) {
    for (int i = 0; i < (int)grd_shape_size(shape); i++)
        gzputc(file, sample_pixel(image, i / shape.width / shape.height,
                                  i / shape.width % shape.height, i % shape.width));
}

static void write_idx(gzFile images, gzFile labels, int first, int count) {
    gzwrite(images, (uint32_t[]){htonl(2051), htonl(count), htonl(IDX_HEIGHT), htonl(IDX_WIDTH)},
            16);
    gzwrite(labels, (uint32_t[]){htonl(2049), htonl(count)}, 8);
    for (int i = first; i < first + count; i++) {
        put_image(images, i, (grd_shape){1, IDX_HEIGHT, IDX_WIDTH});
        gzputc(labels, i % SAMPLE_CLASSES);
    }
    gzclose(images);
    gzclose(labels);
}

void write_idx_samples(const char *folder, bool gzipped) {
    write_idx(create(folder, "train-images-idx3-ubyte", gzipped),
              create(folder, "train-labels-idx1-ubyte", gzipped), 0, SAMPLE_TRAIN);
    write_idx(create(folder, "t10k-images-idx3-ubyte", gzipped),
              create(folder, "t10k-labels-idx1-ubyte", gzipped), SAMPLE_TRAIN, SAMPLE_TEST);
}

static void write_cifar(gzFile file, bool coarse_labels, int first, int count) {
    for (int i = first; i < first + count; i++) {
        if (coarse_labels) gzputc(file, 19);
        gzputc(file, i % SAMPLE_CLASSES);
        put_image(file, i, (grd_shape){3, 32, 32});
    }
    gzclose(file);
}

void write_cifar_samples(const char *folder, int classes) {
    const bool hundred = classes == 100;
    write_cifar(create(folder, hundred ? "test.bin" : "test_batch.bin", false), hundred,
                SAMPLE_TRAIN, SAMPLE_TEST);
    if (hundred) write_cifar(create(folder, "train.bin", false), true, 0, SAMPLE_TRAIN);
    for (int batch = 0; !hundred && batch < 5; batch++) {
        char name[32] = "";
        grd_append(name, sizeof name, "data_batch_%d.bin", batch + 1);
        write_cifar(create(folder, name, false), false, batch * SAMPLE_TRAIN / 5, SAMPLE_TRAIN / 5);
    }
}
