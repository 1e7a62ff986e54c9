/* Guards made with MADV_GUARD_INSTALL, which glibc puts below a thread's stack since 2.42, on Linux 6.13 and
 * later. Such a guard is no mapping of its own, so neighbouring stacks merge, and only the pagemap shows it.
 */
#pragma once

#include "lib/base/maps.h"

/* Of an entry of /proc/PID/pagemap. */
bool pagemap_entry_is_guard(uint64_t entry);
/* Whether it is one or more such stacks. False if the pagemap cannot be read. */
bool mapping_starts_with_guard(int pagemap_fd, const struct mapping *mapping);

typedef void mapping_taker(void *context, const struct mapping *mapping);
/* Hands over the mapping in the parts that it would have if its guards were PROT_NONE. The search takes what
 * it reads from `*budget_pages`, and once that is spent the rest stays in one piece. */
void mapping_split_at_guards(int pagemap_fd, const struct mapping *mapping, int64_t *budget_pages,
                             mapping_taker *take, void *context);
