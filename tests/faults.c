// Linked into a copy of the program, in place of the C library's calls that can fail for lack of
// memory or space. Call number $GRADUS_FAULT, from 1, fails, and leaves a file named "faulted".
// With $GRADUS_SIGNAL as "SIGNAL N", the signal of that number arrives at the Nth flush.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static bool fails(int cause) {
    static atomic_long calls;
    const char *chosen = getenv("GRADUS_FAULT");
    if (!chosen || ++calls != strtol(chosen, NULL, 10)) return false;
    close(creat("faulted", 0600));
    errno = cause;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names
#define FALLIBLE(type, name, parameters, arguments, cause, failure)                                \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters { return fails(cause) ? failure : __real_##name arguments; }

FALLIBLE(void *, malloc, (size_t size), (size), ENOMEM, NULL)
FALLIBLE(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL)
FALLIBLE(void *, realloc, (void *old, size_t size), (old, size), ENOMEM, NULL)
FALLIBLE(char *, strdup, (const char *text), (text), ENOMEM, NULL)
FALLIBLE(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
         (at, size, access, flags, file, offset), ENOMEM, MAP_FAILED)
FALLIBLE(int, mkdir, (const char *path, mode_t mode), (path, mode), ENOSPC, -1)
FALLIBLE(int, rename, (const char *from, const char *to), (from, to), ENOSPC, -1)
FALLIBLE(ssize_t, __getdelim, (char **line, size_t *size, int end, FILE *file),
         (line, size, end, file), ENOMEM, -1) // getline
FALLIBLE(int, fsync, (int file), (file), ENOSPC, -1)

int __real_fflush(FILE *file);
int __wrap_fflush(FILE *file) {
    static atomic_long flushes;
    char *rest = getenv("GRADUS_SIGNAL");
    const long number = rest ? strtol(rest, &rest, 10) : 0;
    if (rest && ++flushes == strtol(rest, NULL, 10)) raise((int)number);
    return fails(ENOSPC) ? EOF : __real_fflush(file);
}

FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode) {
    return *mode != 'r' && fails(ENOSPC) ? NULL : __real_fopen(path, mode);
}

int __wrap_asprintf(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = fails(ENOMEM) ? -1 : vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
