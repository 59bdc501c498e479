/* The table of etcd's versions and their bugs. */
#include "core/versions.h"

#include "util/text.h"

#include <stdlib.h>
#include <string.h>

#define V(major, minor, patch) ((major)*1000000L + (minor)*1000L + (patch))

#define CORRUPTS "can be corrupted by a defragmentation that is interrupted"
#define PANICS "crashes after a defragmentation that failed, as on a full disk"
#define RACES "can be corrupted if it is defragmented while it receives a snapshot"
#define LOSES "can lose writes if its machine crashes soon after a defragmentation"

/* The first release of each line with none of these bugs. No release of 3.4 is free of them. */
#define GOOD_3_5 "3.5.37"
#define GOOD_3_6 "3.6.18"
#define GOOD_3_7 "3.7.5"

/* Each row has the worst bug of its releases. */
static const struct {
    long from, to;
    bool unsafe;
    const char *bug, *fixed_in;
} flawed[] = {
    { V(0, 0, 0), V(3, 4, 3), true, CORRUPTS, GOOD_3_5 },
    { V(3, 4, 4), V(3, 4, 34), false, PANICS, GOOD_3_5 },
    { V(3, 4, 35), V(3, 4, 37), false, RACES, GOOD_3_5 },
    { V(3, 4, 38), V(3, 4, 999), false, LOSES, GOOD_3_5 },
    { V(3, 5, 0), V(3, 5, 5), true, CORRUPTS, GOOD_3_5 },
    { V(3, 5, 6), V(3, 5, 16), false, PANICS, GOOD_3_5 },
    { V(3, 5, 17), V(3, 5, 22), false, RACES, GOOD_3_5 },
    { V(3, 5, 23), V(3, 5, 36), false, LOSES, GOOD_3_5 },
    { V(3, 6, 0), V(3, 6, 4), false, RACES, GOOD_3_6 },
    { V(3, 6, 5), V(3, 6, 17), false, LOSES, GOOD_3_6 },
    { V(3, 7, 0), V(3, 7, 4), false, LOSES, GOOD_3_7 },
};

/* Returns -1 unless the text starts with three numbers. */
static long number_of(const char *text)
{
    long number = 0;

    text += *text == 'v';
    for (int part = 0; part < 3; part++) {
        size_t digits = strspn(text, "0123456789");

        if (digits == 0 || digits > 3 || (part < 2 && text[digits] != '.'))
            return -1;
        number = number * 1000 + strtol(text, NULL, 10);
        text += digits + (part < 2);
    }
    return number;
}

struct dfg_etcd_version dfg_etcd_version_of(const char *version)
{
    long number = number_of(version);
    struct dfg_etcd_version release = { .commits_on_demand = number >= V(3, 5, 0) };

    if (number < 0)
        return (struct dfg_etcd_version){ .unsafe = true,
                                          .bug = "is no release that we know to be safe",
                                          .fixed_in = GOOD_3_5 };
    for (size_t i = 0; i < DFG_COUNT(flawed) && !release.bug; i++) {
        if (number >= flawed[i].from && number <= flawed[i].to) {
            release.unsafe = flawed[i].unsafe;
            release.bug = flawed[i].bug;
            release.fixed_in = flawed[i].fixed_in;
            release.only_lacks_sync = strcmp(flawed[i].bug, LOSES) == 0;
        }
    }
    return release;
}
