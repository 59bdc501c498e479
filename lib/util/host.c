/* Reads this machine's name. */
#include "util/host.h"

#include <unistd.h>

struct dfg_host dfg_this_host(void)
{
    struct dfg_host host = { "" };

    gethostname(host.name, sizeof(host.name) - 1);
    return host;
}
