/* A sweep's only access to the outside: start a call, wait, and read the clock or a disk.
 * client.c implements it for real etcd, and the simulation has its own. */
#ifndef DFG_ETCD_WORLD_H
#define DFG_ETCD_WORLD_H

#include "contents/contents.h"
#include "etcd.pb-c.h"
#include "etcd/fault.h"

#include <stdbool.h>

enum dfg_rpc {
    DFG_RPC_STATUS,
    DFG_RPC_MEMBER_LIST,
    DFG_RPC_RANGE,
    DFG_RPC_TXN,
    DFG_RPC_DELETE,
    DFG_RPC_ALARM,
    DFG_RPC_DEFRAGMENT,
    DFG_RPC_MOVE_LEADER,
    DFG_RPC_COMPACT,
    DFG_RPC_LEASE_GRANT,
    DFG_RPC_LEASE_RENEW,
    DFG_RPC_LEASE_REVOKE,
    DFG_RPC_LEASE_TIME,
    DFG_RPC_LEASE_LIST,
    DFG_RPC_ROLE_LIST,
    DFG_RPC_LOGIN,
    DFG_RPC_SNAPSHOT,
    DFG_RPC_METRICS,
};

/* Where the stream of a Snapshot call goes, and how far it has come. */
struct dfg_download {
    /* If set, nothing is saved. The stream is only read, and this gets the answer. */
    struct dfg_contents *contents;
    const struct dfg_question *question;
    const char *target; /* A file or a folder. */
    const char *name;   /* Of the file, if target is a folder. */
    int64_t received, size;
    char path[4096]; /* Set once the file is whole and in place. */
};

/* The call, its URL and its request must stay in place until it is dropped. */
struct dfg_call {
    enum dfg_rpc rpc;
    const char *url;
    const void *request; /* NULL for an empty one. */
    int64_t timeout_ms;
    /* The reply is too big past this many bytes on the wire, or four times as many once parsed.
     * 0 stands for the rpc's own small bound. */
    size_t max_reply;
    struct dfg_download *download; /* Only for DFG_RPC_SNAPSHOT. */
    bool own_connection;           /* Open a new connection, and close it afterwards. */
    bool anonymous;                /* Send no credentials. */

    bool done;
    enum dfg_fault fault;
    char cause[512];
    const char *remedy; /* Static text, or NULL. */
    void *reply;        /* The message for this rpc, where there is no fault. */
    int64_t started_at, ended_at;
    struct dfg_call *next_running; /* The session's list of running calls. */
};

struct dfg_disk;

struct dfg_world {
    void (*start)(struct dfg_world *world, struct dfg_call *call);
    /* Gives up on a call that is not done. That does not stop the server. */
    void (*abandon)(struct dfg_world *world, struct dfg_call *call);
    /* Returns by the deadline, and sooner when a call may have ended. */
    void (*wait)(struct dfg_world *world, int64_t deadline);
    int64_t (*now)(struct dfg_world *world);  /* Milliseconds. Never steps back. */
    int64_t (*date)(struct dfg_world *world); /* Unix seconds. */
    uint64_t (*random)(struct dfg_world *world);
    void (*read_disk)(struct dfg_disk *out, const char *data_dir);
    /* Makes the last rename of the database durable. Returns 0, or an errno value. */
    int (*sync_disk)(const char *data_dir);
};

#endif
