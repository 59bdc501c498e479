/* Checks the names of Kubernetes objects, and makes new ones. */
#include "kube/names.h"

#include "util/system.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define MAX_STEM 200

bool dfg_is_object_name(const char *name)
{
    size_t length = strlen(name);

    return length > 0 && length <= 253 &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") == length &&
           !strchr("-.", name[0]) && !strchr("-.", name[length - 1]) && !strstr(name, "..") &&
           !strstr(name, ".-") && !strstr(name, "-.");
}

struct dfg_name dfg_fresh_name(const char *stem)
{
    struct dfg_name name = { "" };
    time_t now = dfg_now();
    size_t length = 0;
    uint32_t suffix = 0;
    struct tm date;

    for (; *stem && length < MAX_STEM; stem++) {
        if (isascii(*stem) && isalnum((unsigned char)*stem))
            name.text[length++] = (char)tolower((unsigned char)*stem);
        else if (length > 0 && name.text[length - 1] != '-')
            name.text[length++] = '-';
    }
    if (length > 0 && name.text[length - 1] != '-')
        name.text[length++] = '-';
    length += strftime(name.text + length, 32, "%Y%m%d-%H%M%S", gmtime_r(&now, &date));
    if (getrandom(&suffix, sizeof(suffix), 0) < 0)
        suffix = (uint32_t)getpid();
    snprintf(name.text + length, 16, "-%06x", suffix & 0xffffffU);
    return name;
}

uint32_t dfg_hash(const char *text)
{
    uint32_t value = 2166136261U;

    for (; *text; text++)
        value = (value ^ (unsigned char)*text) * 16777619U;
    return value;
}
