#include "datasets/known.h"

#include "datasets/format.h"

#include <stdlib.h>
#include <unistd.h>

static const grd_known datasets[] = {
    {{.name = "mnist", .help = "handwritten digits, 1x28x28 (LeCun, Cortes and Burges)"},
     {"mnist", "MNIST/raw", "MNIST", "mnist.npz"},
     "https://ossci-datasets.s3.amazonaws.com/mnist",
     .files = {{"train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"},
               {"train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"},
               {"t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"},
               {"t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"}}},
    {{.name = "fashion-mnist", .help = "10 kinds of clothing, 1x28x28 (Xiao, Rasul and Vollgraf)"},
     {"fashion-mnist", "FashionMNIST/raw", "fashion_mnist"},
     "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
     {{"train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"},
      {"train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"},
      {"t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"},
      {"t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"}},
     {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
      "Ankle boot"}},
    {{.name = "kmnist",
      .help = "cursive Japanese characters, 1x28x28 (Clanuwat et al.); not fetched"},
     {"kmnist", "KMNIST/raw"},
     .class_names = {"o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"}},
    {{.name = "cifar10", .help = "photos in 10 classes, 3x32x32 (Krizhevsky, Nair and Hinton)"},
     {"cifar-10-batches-bin", "cifar10", "cifar-10-batches-py", "cifar-10-binary.tar.gz",
      "cifar-10-python.tar.gz"},
     "https://www.cs.toronto.edu/~kriz",
     .files = {{"cifar-10-binary.tar.gz", "c32a1d4ab5d03f1284b67883e8d87530"}}},
    {{.name = "cifar100", .help = "photos in 100 classes, 3x32x32 (Krizhevsky, Nair and Hinton)"},
     {"cifar-100-binary", "cifar100", "cifar-100-python", "cifar-100-binary.tar.gz",
      "cifar-100-python.tar.gz"},
     "https://www.cs.toronto.edu/~kriz",
     .files = {{"cifar-100-binary.tar.gz", "03b5dce01913d631647c71ecec9e9cb8"}}},
};

static const grd_kind *dataset_at(int index) {
    return index < GRD_COUNT(datasets) ? &datasets[index].kind : NULL;
}

const grd_registry grd_datasets = {.noun = "dataset", .at = dataset_at};

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

enum { MAX_ROOTS = 3 };

static int data_folders(const char *given, grd_path roots[MAX_ROOTS]) {
    int count = 0;
    const char *first = given ? given : variable("GRADUS_DATA_DIR");
    if (first) roots[count++] = grd_path_join(first, "");
    if (given) return count;
    const char *cache = variable("XDG_CACHE_HOME"), *home = variable("HOME");
    if (cache || home)
        roots[count++] =
            cache ? grd_path_join(cache, "gradus") : grd_path_join(home, ".cache/gradus");
    roots[count++] = grd_path_join("/usr/share/datasets", "");
    return count;
}

// The files go to the first folder that can be written, and never to the system's.
static bool fetch_into(const grd_known *known, const grd_path *roots, int count,
                       const grd_data_options *options, grd_path *path, grd_error *error) {
    int root = 0;
    while (root < count - 2 && (!grd_make_folders(roots[root].text, &(grd_error){}) ||
                                access(roots[root].text, W_OK) != 0))
        root++;
    *path = grd_path_join(roots[root].text, known->places[0]);
    grd_data_options fetching = *options;
    if (!fetching.mirror) fetching.mirror = variable("GRADUS_MIRROR");
    if (options->fetches && known->address && grd_fetch(known, path->text, &fetching, error))
        return true;

    char files[512] = "", cause[600] = "";
    for (const grd_download *file = known->files; file->name; file++)
        grd_append(files, sizeof files, "%s%s", *files ? ", " : "", file->name);
    if (options->fetches && known->address)
        grd_append(cause, sizeof cause, ", and cannot be downloaded: %s", error->message);
    return GRD_FAIL(error,
                    "%s was not found%s.\nPut %s%s%s in %s, or give --data the path of your copy",
                    known->kind.name, cause, *files ? files : "its IDX files",
                    *files ? " from " : "", *files ? known->address : "", path->text);
}

bool grd_known_locate(const grd_known *known, const grd_data_options *options, grd_path *path,
                      grd_error *error) {
    grd_path roots[MAX_ROOTS];
    const int count = data_folders(options->folder, roots);
    for (int i = 0; i < count; i++)
        for (const char *const *place = known->places; *place; place++) {
            *path = grd_path_join(roots[i].text, *place);
            if (grd_holds_data(path->text)) return true;
        }
    return fetch_into(known, roots, count, options, path, error);
}
