/* This machine's name, as runners sign their keys, Leases, Events and reports with it. */
#ifndef DFG_HOST_H
#define DFG_HOST_H

struct dfg_host {
    char name[128]; /* Empty if it cannot be read. */
};

struct dfg_host dfg_this_host(void);

#endif
