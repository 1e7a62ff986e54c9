/* Puts a snapshot and its growing holders into the records of a diagnosis. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/graph/retention.h"

/* Sets the finding's `reachability`, `retained_by` and `retention`, and its `strings` on request. */
void retention_describe(struct finding *finding, const struct growing_holders *all,
                        const struct growing_holder *holder, bool with_strings);
/* As in "global `tickets` → std::map node". The caller frees it. */
char *retention_join(const char *root, const struct text_list *path);
struct heap_totals *retention_totals(const struct heap_snapshot *snapshot, double swapped_bytes,
                                     double cpu_s);
