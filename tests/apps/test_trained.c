// Putting trained models to use: eval, predict and fine-tuning; and inspect.
#include "src/safetensors.h"
#include "tests/support/program.h"

#include <math.h>
#include <stb_image_write.h>

// Of mixed sizes: every fourth is enlarged twice.
static void write_photos(const char *folder, int classes, int first, int count) {
    for (int i = first; i < first + count; i++) {
        const int zoom = i / SAMPLE_CLASSES % 4 ? 1 : 2, side = 12 * zoom;
        uint8_t pixels[24 * 24 * 3];
        for (int at = 0; at < side * side * 3; at++)
            pixels[at] = sample_pixel(i, at % 3, at / 3 / side / zoom, at / 3 % side / zoom);
        grd_path path =
            grd_path_join(folder, (const char *[]){"ant", "bee", "cat", "dog"}[i % SAMPLE_CLASSES]);
        if (i % SAMPLE_CLASSES >= classes) continue;
        MUST(grd_make_folders(path.text, &error));
        grd_append(path.text, sizeof path.text, "/%d.png", i);
        assert_true(stbi_write_png(path.text, side, side, 3, pixels, 0));
    }
}

static void eval_and_predict_repeat_what_training_saw(void **) {
    write_photos("photos", 4, 0, 200);
    gradus(0, "train --data photos --model resnet8 --epochs 4 --batch-size 16 --augment "
              "resized-crop,cutout --lr 0.001 --out run --json");
    assert_contains(err, "40 images are held out");
    assert_contains(err, "resized to 12x12");
    const double loss = printed("test_loss"), accuracy = printed("test_accuracy");
    gradus(0, "eval run --json");
    assert_near(printed("test_loss"), loss, 1e-6);
    assert_true(printed("test_accuracy") == accuracy && printed("images") == 40 &&
                printed("top5_accuracy") == 100);

    write_photos("new", 4, 200, 40);
    assert_int_equal(shell("rm -r new/ant"), 0);
    gradus(0, "eval run/model.safetensors --data new --json");
    assert_near(printed("images"), 30, 0);
    json_t *marks = json_loads(out, 0, NULL);
    const double new_loss = printed("test_loss");
    gradus(0, "predict run new --batch-size 7 --json");
    json_t *predictions = json_loads(out, 0, NULL);
    double sum = 0;
    int confusion[4][4] = {};
    for (size_t i = 0; i < 30; i++) {
        const json_t *one = json_array_get(predictions, i);
        const int truth = json_string_value(json_object_get(one, "file"))[strlen("new/")] - 'a';
        sum -= log(json_number_value(json_array_get(json_object_get(one, "probabilities"), truth)));
        confusion[truth][*json_string_value(json_object_get(one, "label")) - 'a']++;
    }
    assert_near(sum / 30, new_loss, 1e-5);
    for (int i = 0; i < 16; i++)
        assert_int_equal(json_integer_value(json_array_get(
                             json_array_get(json_object_get(marks, "confusion"), i / 4), i % 4)),
                         confusion[i / 4][i % 4]);
    json_decref(marks);
    json_decref(predictions);

    write_text("broken.jpg", "no");
    gradus(1, "predict run broken.jpg new/cat/202.png");
    assert_contains(out, "new/cat/202.png\t");
    assert_contains(err, "cannot read broken.jpg");
    assert_int_equal(shell("mv new/dog new/eel"), 0);
    gradus(1, "eval run --data new");
    assert_contains(err, "the data has the class 'eel'");
}

static bool same_tensor(const char *name, const char *first, const char *second) {
    const char *const paths[] = {first, second}, *bytes[2];
    grd_tensor_file files[2];
    json_int_t begin = 0, end = 0;
    for (int i = 0; i < 2; i++) {
        MUST(grd_tensor_file_open(&files[i], paths[i], &error));
        assert_int_equal(
            json_unpack(files[i].header, "{s{s[II]}}", name, "data_offsets", &begin, &end), 0);
        bytes[i] = files[i].bytes + files[i].data_at + begin;
    }
    const bool same = memcmp(bytes[0], bytes[1], (size_t)(end - begin)) == 0;
    for (int i = 0; i < 2; i++) grd_tensor_file_close(&files[i]);
    return same;
}

static void fine_tuning_takes_a_fresh_head_and_freezes(void **) {
    write_photos("four", 4, 0, 80);
    write_photos("three", 3, 80, 80);
    gradus(0, "train --data four --model resnet8 --steps 3 --out a");
    gradus(
        0,
        "train --data three --model resnet8 --steps 3 --init a/model.safetensors --freeze --out b");
    assert_contains(err, "195 parameters that are not frozen");
    assert_contains(err, "fresh head, since that of --init has 4 classes");
    assert_true(same_tensor("layer3.0.bn2.weight", "a/model.safetensors", "b/model.safetensors"));
    gradus(0, "train --data three --model resnet8 --steps 3 --init a/model.safetensors --freeze "
              "'conv1.*/layer2.*' --optimizer muon --out c");
    assert_true(same_tensor("layer2.0.conv1.weight", "a/model.safetensors", "c/model.safetensors"));
    assert_false(
        same_tensor("layer1.0.conv1.weight", "a/model.safetensors", "c/model.safetensors"));
    gradus(1, "train --data three --model resnet8 --channels 1 --init a/model.safetensors");
    assert_contains(err, "conv1.weight has the shape");
    gradus(2, "train --data three --freeze '*'");
    assert_contains(err, "leaves nothing to train");
}

// A one-pixel mlp: hidden = relu(2 x + 0.5), and the logits are 1.5 hidden - 2 and 2^-24 hidden.
static void weights_from_elsewhere_may_be_16_bit(void **) {
    const char *header =
        "{\"fc1.weight\":{\"dtype\":\"BF16\",\"shape\":[1,1],\"data_offsets\":[0,2]},\"fc1.bias\":{"
        "\"dtype\":\"F16\",\"shape\":[1],\"data_offsets\":[2,4]},"
        "\"fc2.weight\":{\"dtype\":\"F16\",\"shape\":[2,1],\"data_offsets\":[4,8]},\"fc2.bias\":{"
        "\"dtype\":\"BF16\",\"shape\":[2],\"data_offsets\":[8,12]}}";
    FILE *file = fopen("w.safetensors", "wb");
    if (!file) FAIL("cannot write the weights");
    fwrite(&(uint64_t){strlen(header)}, 8, 1, file);
    fputs(header, file);
    fwrite((uint16_t[]){0x4000, 0x3800, 0x3e00, 0x0001, 0xc000, 0}, 2, 6, file);
    fclose(file);
    write_text("white.pgm", "P5\n1 1\n255\n\xff");
    gradus(2, "predict w.safetensors white.pgm");
    assert_contains(err, "give --model");
    gradus(0, "predict w.safetensors white.pgm --model mlp:hidden=1 --image-size 1 --channels 1 "
              "--mean 0 --std 1 --json");
    assert_contains(out, "\"logits\": [1.75, 1.490116e-7]");
}

static void inspect_counts_and_draws(void **) {
    write_cifar_samples("hundred", 100);
    for (int i = 0; i < 2; i++) gradus(0, "inspect hundred --labels coarse");
    assert_contains(out, "3x32x32, in 20 classes");
    assert_contains(out, "19        200          0         50  19");
    assert_true(files_match("hundred-sheet.png", "hundred-sheet-2.png"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(eval_and_predict_repeat_what_training_saw),
        IN_SCRATCH_FOLDER(fine_tuning_takes_a_fresh_head_and_freezes),
        IN_SCRATCH_FOLDER(weights_from_elsewhere_may_be_16_bit),
        IN_SCRATCH_FOLDER(inspect_counts_and_draws)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
