/* Ranks keys by their version. */
#include "core/rewritten.h"

#include "util/text.h"

void dfg_rewritten_add(struct dfg_rewritten *rewritten, const char *key, size_t length,
                       int64_t version, int64_t bytes)
{
    struct dfg_rewritten_key *top = rewritten->top;
    size_t at = rewritten->count;

    if (version <= 1)
        return;
    for (; at > 0 && top[at - 1].version < version; at--)
        if (at < DFG_TOP_REWRITTEN)
            top[at] = top[at - 1];
    if (at == DFG_TOP_REWRITTEN)
        return;
    rewritten->count += rewritten->count < DFG_TOP_REWRITTEN;

    char text[sizeof(top->key) - sizeof("...")];
    size_t shown = length < sizeof(text) ? length : sizeof(text);
    for (size_t i = 0; i < shown; i++)
        text[i] = (char)(key[i] ? key[i] : '?');
    dfg_format(top[at].key, sizeof(top[at].key), "%.*s%s", (int)shown, text,
               shown < length ? "..." : "");
    top[at].version = version;
    top[at].bytes = bytes;
}
