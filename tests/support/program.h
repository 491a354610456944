// Runs the program as a user would.
#ifndef GRADUS_TEST_PROGRAM_H
#define GRADUS_TEST_PROGRAM_H

#include "tests/support/samples.h"

extern char *out, *err; // of the last command

// The script can call "$gradus". Returns its exit code.
int shell(const char *script);
void gradus(int expected_code, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Likewise, with a signal at one of its flushes: each row of a log is one, and so is each file,
// just before it takes its place. Returns the exit code.
int gradus_until(int signal, int flush, const char *command);

// A number in the JSON object on standard output.
double printed(const char *key);

void assert_file_contains(const char *path, const char *words);

#endif
