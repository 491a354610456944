// Downloads, from a server of the test's own on the loopback interface.
#include "datasets/known.h"
#include "tests/support/program.h"

#include <arpa/inet.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    pid_t process;
    char address[64];
} server;

// /moved/NAME redirects to /site/NAME. Any other path is a file.
static void answer(int connection) {
    char request[2048] = "", path[256] = "";
    if (connection < 0 || read(connection, request, sizeof request - 1) <= 0 ||
        sscanf(request, "GET /%255s", path) != 1)
        return;
    const int copy = dup(connection);
    FILE *reply = copy < 0 ? NULL : fdopen(copy, "w");
    if (!reply) return;
    size_t size = 0;
    char *bytes = grd_exists(path) ? read_bytes(path, &size) : NULL;
    if (strncmp(path, "moved/", 6) == 0)
        fprintf(reply, "HTTP/1.0 302 Found\r\nLocation: /site/%s\r\n\r\n", path + 6);
    else
        fprintf(reply, "HTTP/1.0 %d -\r\nContent-Length: %zu\r\n\r\n", bytes ? 200 : 404, size);
    if (bytes) fwrite(bytes, 1, size, reply);
    fclose(reply);
    free(bytes);
}

static server start_server(void) {
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0) FAIL("there is no socket");
    assert_int_equal(
        bind(listener, (struct sockaddr *)&address, sizeof address) | listen(listener, 4) |
            getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}),
        0);
    server s = {fork(), ""};
    if (s.process == 0) alarm(60); // in case the test fails
    while (s.process == 0) {
        const int connection = accept(listener, NULL, NULL);
        answer(connection);
        close(connection);
    }
    close(listener);
    setenv("no_proxy", "127.0.0.1", 1);
    grd_append(s.address, sizeof s.address, "http://127.0.0.1:%d/moved", ntohs(address.sin_port));
    return s;
}

static void stop_server(const server *s) {
    kill(s->process, SIGKILL);
    waitpid(s->process, NULL, 0);
}

static void an_archive_is_checked_unpacked_and_fetched_once(void **) {
    write_cifar_samples("top/ten", 10);
    assert_int_equal(shell("mkdir site && echo x >outside && cd top && tar czPf ../site/ten.tar.gz "
                           "ten ../outside && md5sum <../site/ten.tar.gz | head -c 32"),
                     0);
    char *md5 = strdup(out);
    const server s = start_server();
    const grd_known known = {{.name = "ten"}, {"ten"}, s.address, .files = {{"ten.tar.gz", md5}}};
    const grd_data_options options = {.folder = "cache", .fetches = true, .mirror = s.address};
    grd_path path;
    const bool fetched = grd_known_locate(&known, &options, &path, &error);
    stop_server(&s);
    MUST(fetched && grd_known_locate(&known, &options, &path, &error));
    assert_true(files_match("cache/ten/test_batch.bin", "top/ten/test_batch.bin"));
    assert_int_equal(shell("ls cache"), 0);
    assert_string_equal(out, "ten\n");
    free(md5);
}

static void a_failed_download_leaves_nothing_and_says_what_to_do(void **) {
    write_idx_samples("site", true);
    const server s = start_server();
    gradus(1, "fetch mnist --data-dir cache --mirror %s", s.address);
    assert_contains(err, "the published one is f68b3c2d");
    gradus(1, "train --data cifar10 --data-dir cache --mirror %s", s.address);
    assert_contains(err, "404");
    stop_server(&s);
    gradus(1, "fetch cifar100 --data-dir cache --mirror %s", s.address);
    assert_contains(err, "Put cifar-100-binary.tar.gz from https://www.cs.toronto.edu/~kriz in "
                         "cache/cifar-100-binary");
    assert_int_equal(shell("rmdir cache && mkdir -p cache/MNIST && mv site cache/MNIST/raw"), 0);
    gradus(0, "fetch mnist --data-dir cache --mirror %s", s.address);
    assert_string_equal(out, "mnist is in cache/MNIST/raw\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(an_archive_is_checked_unpacked_and_fetched_once),
        IN_SCRATCH_FOLDER(a_failed_download_leaves_nothing_and_says_what_to_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
