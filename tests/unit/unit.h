/* What every cmocka program here starts with. */
#ifndef UNIT_H
#define UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"
#include "util/units.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define EACH_CASE(row, rows)                                                                       \
    for (__typeof__ (&(rows)[0])(row) = (rows); (row) < (rows) + DFG_COUNT(rows); (row)++)

#define assert_says(text, words)                                                                   \
    do {                                                                                           \
        if (!strstr(text, words))                                                                  \
            fail_msg("\"%s\" lacks \"%s\"", text, words);                                          \
    } while (0)

#endif
