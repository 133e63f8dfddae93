/* runner.c: main() for the unit tests. CK_RUN_CASE, CK_FORK and CK_VERBOSITY work as usual. */
#include "tests/support/runner.h"

#include <stdlib.h>

uint64_t test_random(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15;
    uint64_t value = *state;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

int main(void)
{
    /* Check's own limit of 4 seconds is too tight under sanitizers on a busy machine. */
    setenv("CK_DEFAULT_TIMEOUT", "120", 0);

    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
