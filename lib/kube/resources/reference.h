/* References such as secret/NAME/KEY, by which a cluster's Secret points at its credentials. */
#ifndef DFG_REFERENCE_H
#define DFG_REFERENCE_H

#include "core/reason.h"
#include "kube/client/api.h"

struct dfg_reference_reader {
    struct dfg_api *api;
    const char *namespace_name; /* No reference leads out of it. */
    const char *secret_name;    /* The cluster's Secret, which each object must name as a user. */

    /* The last object is kept, so that a certificate and its key are of one version even while they
     * are being rotated. Both start as NULL, and the caller deletes the object. */
    const struct dfg_collection *kind;
    cJSON *object;
};

/* Returns DFG_NO_REASON, or why it failed. Changes the text of the reference.
 * Release *out with dfg_free_secret(). */
enum dfg_reason dfg_reference_read(char **out, struct dfg_reference_reader *reader, char *reference,
                                   struct defrag_error *err);

/* Adds to the hint of a refused read how the chart grants it. */
void dfg_hint_at_grant(struct defrag_error *err, const char *namespace_name, const char *secret);

#endif
