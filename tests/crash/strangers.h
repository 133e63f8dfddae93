/* strangers.h: tests in which something other than the journal changes the files. */
#ifndef TESTS_STRANGERS_H
#define TESTS_STRANGERS_H

#include <check.h>

TCase *strangers_tests(void);

#endif
