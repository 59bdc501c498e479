/* Writing a snapshot to disk, so that either a whole and checked file appears, or none. */
#ifndef DFG_SNAPSHOT_FILE_H
#define DFG_SNAPSHOT_FILE_H

#include "defrag.h"

struct dfg_snapshot_file;

/* Fails with DEFRAG_EINVAL unless target is a folder that we can write to, or a new name in one,
 * and that outlasts a container and a boot. Writes nothing. */
enum defrag_code dfg_snapshot_check_target(const char *target, struct defrag_error *err);
/* The same for a caller that saves many snapshots, so that target must be a folder. */
enum defrag_code dfg_snapshot_check_folder(const char *target, struct defrag_error *err);

/* Opens a private temporary file, if the disk has room for size bytes. name is used if target is a
 * folder. Free *out whatever the result. */
enum defrag_code dfg_snapshot_file_open(struct dfg_snapshot_file **out, const char *target,
                                        const char *name, int64_t size, struct defrag_error *err);
enum defrag_code dfg_snapshot_file_write(struct dfg_snapshot_file *file, const void *data,
                                         size_t size, struct defrag_error *err);
/* Checks what was written against etcd's SHA-256, appends that, syncs, and names the file. */
enum defrag_code dfg_snapshot_file_finish(struct dfg_snapshot_file *file, const void *digest,
                                          size_t size, struct defrag_error *err);
const char *dfg_snapshot_file_path(const struct dfg_snapshot_file *file);
/* Removes the temporary file. Accepts NULL. */
void dfg_snapshot_file_free(struct dfg_snapshot_file *file);

#endif
