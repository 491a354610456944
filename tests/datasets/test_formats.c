// The same images in every form give the same dataset.
#include "datasets/format.h"
#include "datasets/picture.h"
#include "tests/support/program.h"

#include <stb_image_write.h>

enum { SIDE = 6, TRAIN = 24, TEST = 8 };

// In the order of their classes, as folders would give them.
static int label_at(int index, int count) { return index * SAMPLE_CLASSES / count; }
static uint8_t pixel_at(int image, int c, int y, int x) {
    return (uint8_t)(130 + 5 * y + 3 * x - 50 * c + sample_pixel(image, c, 0, 0) / 4 + (x * y) % 2);
}

static const char *const parts[] = {"train", "test"};
static const int counts[] = {TRAIN, TEST};

static grd_dataset *open_with(const char *path, grd_data_options options) {
    grd_dataset *dataset = grd_dataset_open(path, &options, &error);
    if (!dataset) FAIL("%s: %s", path, error.message);
    return dataset;
}

static void assert_part(const char *path, const grd_images *images, int channels, int count) {
    assert_memory_equal(&images->shape, (&(grd_shape){channels, SIDE, SIDE}), sizeof(grd_shape));
    assert_int_equal(images->count, count);
    for (int i = 0, size = channels * SIDE * SIDE; i < count * size; i++)
        if (images->labels[i / size] != label_at(i / size, count) ||
            images->pixels[i] !=
                pixel_at(i / size, i % size / SIDE / SIDE, i / SIDE % SIDE, i % SIDE))
            FAIL("%s differs in image %d", path, i / size);
}

static void assert_same(const char *path, int channels) {
    grd_dataset *dataset = open_with(path, (grd_data_options){.folder = NULL});
    assert_part(path, &dataset->train, channels, TRAIN);
    assert_part(path, &dataset->test, channels, TEST);
    assert_int_equal(dataset->classes, SAMPLE_CLASSES);
    grd_dataset_free(dataset);
}

__attribute__((format(printf, 1, 2))) static FILE *create(const char *format, ...) {
    grd_path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    MUST(grd_make_folders(grd_folder_of(&(grd_member){.path = path.text}).text, &error));
    FILE *file = fopen(path.text, "wb");
    if (!file) FAIL("cannot write %s", path.text);
    return file;
}

static void put_bytes(void *file, void *bytes, int count) { fwrite(bytes, 1, (size_t)count, file); }

// ---- Image folders ----

// `stored` channels: grey or colour values, then an opaque alpha if there are 2 or 4.
static void write_pictures(const char *folder, const char *const names[2], int channels, int stored,
                           bool bmp, const char *suffix) {
    for (int part = 0; part < 2; part++)
        for (int i = 0; i < counts[part]; i++) {
            uint8_t pixels[SIDE * SIDE * 4];
            for (int at = 0; at < SIDE * SIDE * stored; at++)
                pixels[at] = stored % 2 == 0 && at % stored == stored - 1
                                 ? 255
                                 : pixel_at(i, at % stored % channels, at / stored / SIDE,
                                            at / stored % SIDE);
            FILE *file = create(
                "%s/%s/%s/%02d%s", folder, names[part],
                (const char *[]){"a", "a b", "train", "été"}[label_at(i, counts[part])], i, suffix);
            assert_true(
                bmp ? stbi_write_bmp_to_func(put_bytes, file, SIDE, SIDE, stored, pixels)
                    : stbi_write_png_to_func(put_bytes, file, SIDE, SIDE, stored, pixels, 0));
            fclose(file);
        }
}

static void image_folders_in_any_lossless_form(void **) {
    write_pictures("grey", parts, 1, 1, false, ".png");
    write_pictures("alpha", (const char *[]){"Training Set", "valid"}, 1, 2, false, ".JPG");
    write_pictures("as-colour/wrapper",
                   (const char *[]){"seg_train/seg_train", "seg_test/seg_test"}, 1, 3, true, "");
    write_pictures("colour", parts, 3, 4, false, ".png");
    assert_int_equal(shell("cd colour && mkdir train/.ipynb_checkpoints train/empty && cp "
                           "train/a/00.png train/.ipynb_checkpoints && "
                           "for f in .DS_Store train/a/._00.png train/a/Thumbs.db train/a/notes "
                           "labels.csv; do echo litter >$f; done"),
                     0);
    assert_same("grey", 1);
    assert_same("alpha/", 1);
    assert_same("as-colour", 1);
    assert_same("colour", 3);
#if GRD_HAS_LIBARCHIVE
    assert_int_equal(shell("tar czf download ./colour && tar cf outer.tar download && head -c 900 "
                           "download >cut.tgz"),
                     0);
    assert_same("download", 3);
    assert_same("outer.tar", 3);
    MUST_FAIL(grd_dataset_open("cut.tgz", NULL, &error), "cut.tgz: it is truncated");
#endif
}

static void labels_survive_missing_classes_and_unreadable_files(void **) {
    write_pictures("d", parts, 3, 3, false, ".png");
    assert_int_equal(
        shell("rm -r d/test/a && head -c 60 d/train/a/00.png >d/train/a/cut.png && : "
              ">d/train/train/empty.jpg && mkdir d/pred && cp d/train/a/00.png d/pred"),
        0);
    grd_dataset *dataset = open_with("d", (grd_data_options){.folder = NULL});
    assert_part("d", &dataset->train, 3, TRAIN);
    assert_int_equal(dataset->test.labels[0], 1);
    assert_string_equal(dataset->class_names[3], "été");
    assert_contains(dataset->notes, "d/train/a/cut.png: it is truncated");
    assert_contains(dataset->notes, "d/train/train/empty.jpg: it is empty");
    assert_contains(dataset->notes, "1 images without a class");
    grd_dataset_free(dataset);

    dataset = open_with("d/train", (grd_data_options){.shape = {1, 3, 4}});
    assert_true(dataset->held_out && dataset->train.count == 20 && dataset->test.count == 4 &&
                dataset->train.shape.width == 4);
    for (int i = 0; i < 4; i++) assert_int_equal(dataset->test.labels[i], i);
    grd_dataset_free(dataset);
    assert_int_equal(
        shell("mkdir -p flat && cp -r d/train/a flat/train && cp -r d/train/a flat/test1"), 0);
    MUST_FAIL(grd_dataset_open("flat", NULL, &error), "no classes");
}

static void load_file(const char *path, grd_shape shape, uint8_t *pixels) {
    const char *cause = grd_picture_load(&(grd_tree){.count = 0},
                                         &(grd_member){.path = (char *)path}, shape, pixels);
    if (cause) FAIL("%s: %s", path, cause);
}

// Pillow wrote each of these from one image, 16 high and 24 wide, whose quarters are red, green,
// blue and white.
static void photos_come_out_upright_and_in_their_colours(void **) {
    const char *const names[] = {"1.jpg",           "2.jpg",     "3.jpg",      "4.jpg", "5.jpg",
                                 "6.jpg",           "7.jpg",     "8.jpg",      "6.png", "cmyk.jpg",
                                 "progressive.jpg", "clear.png", "palette.png"};
    const uint8_t quarters[3][4] = {{255, 0, 0, 255}, {0, 255, 0, 255}, {0, 0, 255, 255}};
    for (int n = 0; n < GRD_COUNT(names); n++) {
        uint8_t pixels[3][16][24];
        load_file(grd_path_join(TESTS_FOLDER "/data/pictures", names[n]).text,
                  (grd_shape){3, 16, 24}, **pixels);
        for (int i = 0; i < 3 * 4; i++)
            if (abs(pixels[i / 4][i % 4 / 2 ? 13 : 2][i % 2 ? 21 : 2] - quarters[i / 4][i % 4]) > 8)
                FAIL("%s: quarter %d", names[n], i % 4);
    }
    uint8_t grey[4];
    load_file(TESTS_FOLDER "/data/pictures/16-bit.png", (grd_shape){1, 1, 4}, grey);
    assert_memory_equal(grey, ((uint8_t[]){0, 1, 128, 255}), 4);

    size_t size = 0;
    char *bytes = read_bytes(TESTS_FOLDER "/data/pictures/1.jpg", &size);
    write_bytes("cut.jpg", bytes, size - 9);
    free(bytes);
    assert_string_equal(grd_picture_load(&(grd_tree){.count = 0}, &(grd_member){.path = "cut.jpg"},
                                         (grd_shape){1, 1, 4}, grey),
                        "it is truncated");
}

// ---- Arrays and tables ----

static void write_array(const char *folder, const char *name, const char *part, const char *type,
                        const char *shape, const void *values, size_t bytes) {
    char header[118] = "";
    grd_append(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }",
               type, shape);
    FILE *file = create("%s/%s_%s.npy", folder, part, name);
    fprintf(file, "\x93NUMPY\1%cv%c%-117s\n", 0, 0, header);
    fwrite(values, 1, bytes, file);
    fclose(file);
}

static void numpy_arrays_of_bytes_or_fractions(void **) {
    for (int part = 0; part < 2; part++) {
        const size_t count = counts[part], size = (size_t)3 * SIDE * SIDE;
        uint8_t bytes[TRAIN * 3 * SIDE * SIDE], hot[TRAIN][SAMPLE_CLASSES] = {};
        float fractions[sizeof bytes];
        int64_t labels[TRAIN];
        for (int i = 0; i < (int)(count * size); i++) {
            const int image = i / (int)size;
            bytes[i] = pixel_at(image, i % 3, i / 3 / SIDE % SIDE, i / 3 % SIDE);
            fractions[i] =
                (float)pixel_at(image, i / SIDE / SIDE % 3, i / SIDE % SIDE, i % SIDE) / 255;
            hot[image][labels[image] = label_at(image, (int)count)] = 1;
        }
        write_array("last", "images", parts[part], "|u1", part ? "8, 6, 6, 3" : "24, 6, 6, 3",
                    bytes, count * size);
        write_array("last", "labels", parts[part], "<i8", part ? "8, 1" : "24,", labels, count * 8);
        write_array("first", "X", parts[part], "<f4", part ? "8L, 3L, 6L, 6L" : "24, 3, 6, 6",
                    fractions, count * size * 4);
        write_array("first", "y", parts[part], "|b1", part ? "8, 4" : "24, 4", hot,
                    count * SAMPLE_CLASSES);
    }
    assert_same("last", 3);
    assert_same("first", 3);
    write_array("last", "labels", "test", "|O", "8,", "", 0);
    MUST_FAIL(grd_dataset_open("last", NULL, &error), "test_labels.npy: it holds no plain numbers");
    write_array("last", "images", "train", "|u1", "99999999, 4000, 4000", "", 0);
    MUST_FAIL(grd_dataset_open("last", NULL, &error), "truncated");
}

static void write_tables(const char *folder, int channels, bool interleaved, bool label_last) {
    const int size = channels * SIDE * SIDE;
    for (int part = 0; part < 2; part++) {
        FILE *file = create("%s/digits_%s.csv", folder, parts[part]);
        for (int i = -1; i < counts[part]; i++) {
            if (!label_last) fprintf(file, i < 0 ? "label," : "%d,", label_at(i, counts[part]));
            for (int at = 0; at < size; at++) {
                const int c = interleaved ? at % channels : at / SIDE / SIDE,
                          pixel = interleaved ? at / channels : at % (SIDE * SIDE);
                fprintf(file, i < 0 ? "%spixel%d" : "%s%d", at ? "," : "",
                        i < 0 ? at : pixel_at(i, c, pixel / SIDE, pixel % SIDE));
            }
            if (label_last) fprintf(file, i < 0 ? ",Class" : ",%d", label_at(i, counts[part]));
            fputc('\n', file);
        }
        fclose(file);
    }
}

// Each is a filter from the plain file.
static void vary(const char *filter) {
    char script[512] = "";
    grd_append(script, sizeof script,
               "rm -rf v; mkdir v; for f in t/*; do (%s) <$f >v/${f#t/} || exit; done", filter);
    assert_int_equal(shell(script), 0);
}

static void tables_as_people_save_them(void **) {
    const char *const filters[] = {
        "cat",
        "tail -n +2",
        "printf '\\357\\273\\277'; sed 's/$/\\r/'",
        "tr '\\n' '\\r'",
        "tr , ';' | sed '2,$s/;/,0;/g'",
        "tr , '\\t' | iconv -t UTF-16",
        "echo 'Digits, 2026,,'; echo ,,,; sed 's/$/,/; G'; echo 'Total: many'",
        "sed 's/[^,]*/\"&\"/g'",
        "sed 's/,/ , /g'",
        "tail -n +2 | tr , ' '",
        "awk '{print (NR > 1 ? NR - 2 : \"\") \",\" $0}'",
        "echo '# a comment'; sed '1s/$/,remark/; 2,$s/$/,\"fine, really\"/'",
        "awk -F, -v OFS=, '{t = $2; $2 = $9; $9 = t; print}'"};
    for (int label_last = 0; label_last < 2; label_last++) {
        write_tables("t", 1, false, label_last);
        for (int i = 0; i < GRD_COUNT(filters); i++) {
            vary(filters[i]);
            assert_same("v", 1);
        }
    }
    for (int interleaved = 0; interleaved < 2; interleaved++) {
        write_tables("t", 3, interleaved, false);
        grd_dataset *dataset =
            open_with("t", interleaved ? (grd_data_options){.row_shape = {6, 6, 3}}
                                       : (grd_data_options){.row_shape = {3, 6, 6}});
        assert_part("t", &dataset->test, 3, TEST);
        grd_dataset_free(dataset);
    }
}

static void a_doubtful_table_names_its_cause(void **) {
    write_tables("t", 1, false, false);
    const char *const cases[][2] = {
        {"sed '3s/^[0-9]*/#N\\/A/'", "line 3 has the label '#N/A'"},
        {"sed '4s/,[0-9]*/,300/'", "line 4 has '300' in column 2"},
        {"sed '2s/,[0-9]*$//'", "line 2 has 36 fields"},
        {"sed 's/,[^,]*$//'", "give --row-shape"},
        {"tail -n +2 | awk -F, -v OFS=, '{$NF = $1; print}'", "give --labels first, last"},
        {"head -1", "no rows"}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        vary(cases[i][0]);
        MUST_FAIL(grd_dataset_open("v", NULL, &error), cases[i][1]);
    }
    assert_int_equal(shell("cp t/digits_train.csv v/ && cut -d, -f2- t/digits_test.csv "
                           ">v/digits_test.csv && echo id,label >v/sample_submission.csv"),
                     0);
    grd_dataset *dataset = open_with("v", (grd_data_options){.folder = NULL});
    assert_true(dataset->held_out);
    assert_contains(dataset->notes, "digits_test.csv has no labels");
    grd_dataset_free(dataset);
}

static void emnist_is_transposed_and_its_letters_count_from_one(void **) {
    for (int part = 0; part < 2; part++) {
        FILE *images = create("e/emnist-letters-%s-images-idx3-ubyte", parts[part]),
             *labels = create("e/emnist-letters-%s-labels-idx1-ubyte", parts[part]);
        fwrite(
            (uint8_t[]){0, 0, 8, 3, 0, 0, 0, (uint8_t)counts[part], 0, 0, 0, SIDE, 0, 0, 0, SIDE},
            1, 16, images);
        fwrite((uint8_t[]){0, 0, 8, 1, 0, 0, 0, (uint8_t)counts[part]}, 1, 8, labels);
        for (int i = 0; i < counts[part] * SIDE * SIDE; i++)
            fputc(pixel_at(i / SIDE / SIDE, 0, i % SIDE, i / SIDE % SIDE), images);
        for (int i = 0; i < counts[part]; i++) fputc(1 + label_at(i, counts[part]), labels);
        fclose(images);
        fclose(labels);
    }
    write_text("e/emnist-digits-train-images-idx3-ubyte", "");
    MUST_FAIL(grd_dataset_open("e", NULL, &error), "several datasets");
    grd_dataset *by_part = open_with("e", (grd_data_options){.part = "letters"}),
                *by_file = open_with("e/emnist-letters-test-labels-idx1-ubyte",
                                     (grd_data_options){.folder = NULL});
    assert_part("e", &by_part->train, 1, TRAIN);
    assert_part("e", &by_file->test, 1, TEST);
    assert_string_equal(by_file->class_names[25], "Z");
    grd_dataset_free(by_part);
    grd_dataset_free(by_file);
}

// As Python 2's cPickle writes CIFAR-100 under protocol 2. Calling its second global would fail.
static void write_pickle(const char *name, int count) {
    static const char before[] = "\x80\2}q\1(U\tfilenamesq\2]q\3(U\5a.pngq\4eU\4dataq\5cnumpy.core."
                                 "multiarray\n_reconstruct\nq\6cos\nabort\nq\7"
                                 "K\0\x85U\1b\x87Rq\b(K\1K\2M\0\x0c\x86"
                                 "cnumpy\ndtype\nq\tU\2u1K\0K\1\x87Rq\n(K\3U\1|"
                                 "NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb\x89T";
    FILE *file = create("p/%s", name);
    fwrite(before, 1, sizeof before - 1, file);
    fwrite(&(uint32_t){3072 * count}, 4, 1, file);
    for (int i = 0; i < 3072 * count; i++) fputc(i % 251, file);
    fputs("tbU\x0b"
          "fine_labelsq\x0b]q\x0c(",
          file);
    for (int i = 0; i < count; i++) fprintf(file, "K%c", 97 + i);
    fputs("eU\rcoarse_labelsq\r]q\x0e(", file);
    for (int i = 0; i < count; i++) fprintf(file, "K%c", 17 + i);
    fputs("eu.", file);
    fclose(file);
}

static void cifars_pickles_are_read_as_data(void **) {
    write_pickle("train", 3);
    write_pickle("test", 2);
    write_text("p/meta", "\x80\2}q\1(U\x10"
                         "fine_label_namesq\2]q\3(U\5appleq\4eU\x12"
                         "coarse_label_namesq\5]q\6(U\4fishq\7eu.");
    for (int coarse = 0; coarse < 2; coarse++) {
        grd_dataset *dataset =
            open_with("p", (grd_data_options){.labels = coarse ? "coarse" : NULL});
        assert_true(dataset->train.count == 3 && dataset->test.count == 2 &&
                    dataset->classes == (coarse ? 20 : 100));
        assert_int_equal(dataset->train.labels[2], coarse ? 19 : 99);
        assert_int_equal(dataset->train.pixels[9000], 9000 % 251);
        assert_string_equal(dataset->class_names[0], coarse ? "fish" : "apple");
        grd_dataset_free(dataset);
    }
    assert_int_equal(shell("truncate -s -3 p/test"), 0);
    MUST_FAIL(grd_dataset_open("p", NULL, &error), "p/test: it is truncated");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(image_folders_in_any_lossless_form),
        IN_SCRATCH_FOLDER(labels_survive_missing_classes_and_unreadable_files),
        IN_SCRATCH_FOLDER(photos_come_out_upright_and_in_their_colours),
        IN_SCRATCH_FOLDER(numpy_arrays_of_bytes_or_fractions),
        IN_SCRATCH_FOLDER(tables_as_people_save_them),
        IN_SCRATCH_FOLDER(a_doubtful_table_names_its_cause),
        IN_SCRATCH_FOLDER(emnist_is_transposed_and_its_letters_count_from_one),
        IN_SCRATCH_FOLDER(cifars_pickles_are_read_as_data)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
