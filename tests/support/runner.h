/* runner.h: what every unit test program shares. */
#ifndef TESTS_RUNNER_H
#define TESTS_RUNNER_H

#include <check.h>
#include <stdint.h>

/* Each test program defines this, and main() runs it. */
Suite *test_suite(void);

/* The next number of the sequence that *state, any seed at first, stands for. */
uint64_t test_random(uint64_t *state);

#endif
