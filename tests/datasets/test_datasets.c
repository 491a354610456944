#include <gradus/data.h>

#include "datasets/loader.h"
#include "tests/support/samples.h"

#include <math.h>
#include <unistd.h>
#include <zlib.h>

static grd_dataset *open_dataset(const char *what, const char *folder) {
    grd_dataset *dataset = grd_dataset_open(what, &(grd_data_options){.folder = folder}, &error);
    MUST(dataset);
    return dataset;
}

static void assert_samples(const grd_images *images, grd_shape shape, int first, int count) {
    assert_memory_equal(&images->shape, &shape, sizeof shape);
    assert_int_equal(images->count, count);
    const uint8_t *pixel = images->pixels;
    for (int i = 0; i < count; i++) {
        assert_int_equal(images->labels[i], (first + i) % SAMPLE_CLASSES);
        for (int row = 0; row < shape.channels * shape.height; row++)
            for (int x = 0; x < shape.width; x++)
                assert_int_equal(
                    *pixel++, sample_pixel(first + i, row / shape.height, row % shape.height, x));
    }
}

static void assert_dataset(const char *what, const char *folder, grd_shape shape, int classes) {
    grd_dataset *dataset = open_dataset(what, folder);
    assert_samples(&dataset->train, shape, 0, SAMPLE_TRAIN);
    assert_samples(&dataset->test, shape, SAMPLE_TRAIN, SAMPLE_TEST);
    assert_int_equal(dataset->classes, classes);
    grd_dataset_free(dataset);
}

static void each_format_is_read_by_path_and_by_name(void **) {
    const grd_shape grey = {1, IDX_HEIGHT, IDX_WIDTH}, colour = {3, 32, 32};
    write_idx_samples("data/mnist", true);
    write_idx_samples("plain", false);
    write_cifar_samples("data/cifar-10-batches-bin", 10);
    write_cifar_samples("hundred", 100);
    assert_int_equal(rename("plain/train-images-idx3-ubyte", "plain/train-images.idx3-ubyte"), 0);
    assert_dataset("MNIST", "data", grey, SAMPLE_CLASSES);
    assert_dataset("plain", NULL, grey, SAMPLE_CLASSES);
    assert_dataset("CIFAR-10", "data", colour, 10);
    assert_dataset("./hundred/", NULL, colour, 100);
    MUST_FAIL(grd_dataset_open("cifar100", &(grd_data_options){.folder = "data"}, &error),
              "data/cifar-100-binary");
    MUST_FAIL(grd_dataset_open("mnsit", NULL, &error), "did you mean 'mnist'");
    MUST_FAIL(grd_dataset_open("data", NULL, &error), "several datasets");
    MUST(grd_make_folders("empty", &error));
    MUST_FAIL(grd_dataset_open("empty", NULL, &error), "not a known kind of dataset");
}

static void class_names_survive_a_windows_editor(void **) {
    write_cifar_samples("ten", 10);
    write_text("ten/batches.meta.txt", "\xef\xbb\xbfplane\r\ncar\r\n\r\n");
    grd_dataset *dataset = open_dataset("ten", NULL);
    assert_string_equal(dataset->class_names[0], "plane");
    assert_string_equal(dataset->class_names[1], "car");
    assert_string_equal(dataset->class_names[2], "2");
    grd_dataset_free(dataset);
}

static void assert_refused(const char *folder, const char *path, const char *words) {
    MUST_FAIL(grd_dataset_open(folder, NULL, &error), words);
    assert_contains(error.message, path);
    assert_int_equal(error.status, GRD_FAILED);
}

static void a_file_cut_anywhere_is_named(void **) {
    write_idx_samples("plain", false);
    write_idx_samples("zipped", true);
    write_cifar_samples("ten", 10);
    const char *const files[][2] = {{"plain", "train-images-idx3-ubyte"},
                                    {"plain", "t10k-labels-idx1-ubyte"},
                                    {"zipped", "t10k-images-idx3-ubyte.gz"},
                                    {"ten", "data_batch_3.bin"}};
    dice d = {grd_key_for(0, "cut"), 0};
    for (int f = 0; f < GRD_COUNT(files); f++) {
        const grd_path path = grd_path_join(files[f][0], files[f][1]);
        size_t size = 0;
        char *bytes = read_bytes(path.text, &size);
        for (int i = 0; i < 30; i++) {
            const int any = roll(&d, 0, (int)size - 1);
            write_bytes(path.text, bytes, PICK(&d, 0, 5, any, any / 3073 * 3073, (int)size - 1));
            assert_refused(files[f][0], path.text, "truncated");
        }
        write_bytes(path.text, bytes, size);
        free(bytes);
    }
}

static void damage(const char *path, size_t at, char byte) {
    size_t size = 0;
    char *bytes = read_bytes(path, &size);
    bytes[at] = byte;
    write_bytes(path, bytes, size);
    free(bytes);
}

static void a_wrong_or_missing_file_is_named(void **) {
    const struct {
        const char *path;
        size_t at;
        char byte;
        const char *words;
    } cases[] = {{"idx/train-images-idx3-ubyte", 3, 1, "not an IDX file of images"},
                 {"idx/train-images-idx3-ubyte", 4, 5, "truncated"},
                 {"idx/train-images-idx3-ubyte", 8, 1, "outside the limits"},
                 {"idx/t10k-images-idx3-ubyte", 7, 1, "longer than its header says"},
                 {"idx/t10k-labels-idx1-ubyte", 7, 49, "49 labels for 50 images"}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        write_idx_samples("idx", false);
        damage(cases[i].path, cases[i].at, cases[i].byte);
        assert_refused("idx", cases[i].path, cases[i].words);
    }
    write_cifar_samples("ten", 10);
    damage("ten/test_batch.bin", 3073, 10);
    assert_refused("ten", "ten/test_batch.bin", "record 2 has the label 10");

    write_cifar_samples("ten", 10);
    assert_int_equal(unlink("ten/data_batch_5.bin"), 0);
    assert_refused("ten", "ten", "lacks data_batch_5.bin");
}

static void a_gzip_bomb_is_refused(void **) {
    static const char zeros[1 << 20];
    gzFile file = gzopen("test.bin", "wb");
    for (int i = 0; i < 80; i++) gzwrite(file, zeros, sizeof zeros);
    gzclose(file);
    assert_int_equal(link("test.bin", "a.csv.gz"), 0);
    assert_refused("./a.csv.gz", "a.csv.gz", "over 500 times its size");
    assert_refused(".", "test.bin", "over 500 times its size");
}

static void subsets_are_stratified_disjoint_and_seeded(void **) {
    enum { COUNT = 500, CLASSES = 7 };
    int labels[COUNT];
    const grd_images images = {.count = COUNT, .labels = labels};
    for (int seed = 0; seed < 50; seed++) {
        dice d = {grd_key_for(seed, "subset"), 0};
        double shares[CLASSES] = {};
        const int count = roll(&d, 0, COUNT);
        for (int i = 0; i < COUNT; i++)
            shares[labels[i] = roll(&d, 0, roll(&d, 0, CLASSES - 1))] += (double)count / COUNT;
        grd_subset taken, rest;
        MUST(grd_subset_all(&rest, &images, &error) &&
             grd_subset_take(&taken, &rest, count, d.key, &error));
        assert_int_equal(taken.count, count);
        assert_int_equal(rest.count, COUNT - count);
        for (int i = 0, t = 0, r = 0; i < COUNT; i++)
            if (t < count && taken.indices[t] == i)
                shares[labels[taken.indices[t++]]]--;
            else
                assert_int_equal(rest.indices[r++], i);
        for (int c = 0; c < CLASSES; c++) assert_near(shares[c], 0, 0.999);
        grd_subset_free(&taken);
        grd_subset_free(&rest);
    }
}

static bool is_view_of(const float *pixels, int image, const grd_normalisation *n, int view) {
    const int down = view / 18 - 4, right = view / 2 % 9 - 4;
    for (int i = 0; i < 32 * 32 * 3; i++) {
        const int c = i % 3, column = i / 3 % 32, y = i / 96 + down,
                  x = (view % 2 ? 31 - column : column) + right;
        const double level =
            y >= 0 && y < 32 && x >= 0 && x < 32 ? sample_pixel(image, c, y, x) / 255.0 : 0;
        if (fabs(pixels[i] - (level - n->mean[c]) / n->std[c]) > 1e-6) return false;
    }
    return true;
}

static void batches_are_normalised_crops_and_flips(void **) {
    enum { VIEWS = 9 * 9 * 2, PLAIN = VIEWS / 2 - 1, SIZE = 32 * 32 * 3 };
    write_cifar_samples("ten", 10);
    grd_dataset *dataset = open_dataset("ten", NULL);
    const grd_device device = best_device();
    grd_subset all;
    MUST(grd_subset_all(&all, &dataset->train, &error));
    const grd_normalisation n = grd_subset_measure(&device, &all);
    grd_augmentation augmentation = {.crop = false};
    grd_batch batch = grd_batch_of_subset(&all);
    batch.augmentation = &augmentation;
    float *pixels = allocate((size_t)SAMPLE_TRAIN * SIZE, sizeof(float)), labels[SAMPLE_TRAIN];

    grd_batch_fill(&device, batch, all.images->shape, &n, pixels, labels);
    double sum = 0, squares = 0;
    for (int i = 2; i < SAMPLE_TRAIN * SIZE; i += 3) {
        sum += pixels[i];
        squares += pixels[i] * pixels[i];
    }
    assert_near(sum / SAMPLE_TRAIN / 1024, 0, 1e-6);
    assert_near(squares / SAMPLE_TRAIN / 1024, 1, 1e-6);
    assert_true(is_view_of(pixels + SIZE, 1, &n, PLAIN) && labels[1] == 1);

    int seen[VIEWS] = {};
    augmentation.crop = augmentation.flip = true;
    for (uint64_t epoch = 0; epoch < 10; epoch++) {
        augmentation.key = grd_key_for(epoch, "augment");
        grd_batch_fill(&device, batch, all.images->shape, &n, pixels, labels);
        for (int i = 0; i < SAMPLE_TRAIN; i++) {
            int view = 0;
            while (!is_view_of(pixels + (size_t)i * SIZE, i, &n, view)) assert_true(++view < VIEWS);
            seen[view]++;
        }
    }
    for (int view = 0; view < VIEWS; view++) assert_in_range(seen[view], 1, 30);
    free(pixels);
    grd_subset_free(&all);
    grd_dataset_free(dataset);
}

// On a ramp, a window's slopes tell its size.
static void resized_crops_and_cutouts_are_as_described(void **) {
    enum { SIDE = 64, DRAWS = 300 };
    static uint8_t ramps[2][SIDE][SIDE];
    static float pixels[SIDE][SIDE][2];
    for (int i = 0; i < SIDE * SIDE; i++)
        ramps[0][i / SIDE][i % SIDE] = ramps[1][i % SIDE][i / SIDE] = (uint8_t)(1 + i % SIDE);
    const grd_images images = {{2, SIDE, SIDE}, 1, .pixels = **ramps, .labels = &(int){}};
    const grd_device device = best_device();
    const grd_normalisation bytes = {{0, 0}, {1 / 255.0, 1 / 255.0}};
    double least = 1, most = 0, largest_hole = 0;
    for (uint64_t draw = 0; draw < DRAWS; draw++) {
        grd_augmentation augmentation = {.resized_crop = true, .key = grd_key_for(draw, "augment")};
        const grd_batch batch = {.count = 1, .images = &images, .augmentation = &augmentation};
        grd_batch_fill(&device, batch, images.shape, &bytes, **pixels, NULL);
        const double width = pixels[30][31][0] - pixels[30][30][0],
                     height = pixels[31][30][1] - pixels[30][30][1];
        assert_near(pixels[SIDE - 1][SIDE - 1][0] - pixels[0][0][0] + 1, width * SIDE, 1e-2);
        assert_near(log(width / height), 0, log(4.0 / 3) + 0.06);
        least = fmin(least, width * height);
        most = fmax(most, width * height);

        augmentation.cutout = true;
        grd_batch_fill(&device, batch, images.shape, &bytes, **pixels, NULL);
        int hole = 0;
        for (int i = 0; i < SIDE * SIDE; i++) hole += pixels[i / SIDE][i % SIDE][1] == 0;
        assert_in_range(hole, SIDE * SIDE / 16, SIDE * SIDE / 4);
        largest_hole = fmax(largest_hole, hole);
    }
    assert_near(least, 0.085, 0.012);
    assert_near(most, 0.95, 0.051);
    assert_near(largest_hole, SIDE * SIDE / 4.0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH_FOLDER(each_format_is_read_by_path_and_by_name),
                                       IN_SCRATCH_FOLDER(class_names_survive_a_windows_editor),
                                       IN_SCRATCH_FOLDER(a_file_cut_anywhere_is_named),
                                       IN_SCRATCH_FOLDER(a_wrong_or_missing_file_is_named),
                                       IN_SCRATCH_FOLDER(a_gzip_bomb_is_refused),
                                       cmocka_unit_test(subsets_are_stratified_disjoint_and_seeded),
                                       cmocka_unit_test(resized_crops_and_cutouts_are_as_described),
                                       IN_SCRATCH_FOLDER(batches_are_normalised_crops_and_flips)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
