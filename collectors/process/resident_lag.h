/* From Linux 6.2 each CPU holds back up to a batch of pages from a process's resident size. /proc adds them
 * in again only since a fix of 2025, which stable kernels and distributions have taken at different times. */
#pragma once

#include "lib/model/sample.h"

/* Makes one more page resident, and gives the resident size in pages, or UNKNOWN. */
typedef int64_t page_toucher(void *context);

/* How many pages all CPUs may hold back, found by watching the size move. 0 if they hold none. */
int64_t resident_lag_pages(int cpus, page_toucher *touch, void *context);
/* The same in bytes, of this kernel. */
int64_t resident_lag_measure(void);
/* Whether the sample's size of the process can be off so. The task iterator adds up every CPU's share. */
bool resident_size_lags(const struct sample *sample, const struct process *process);
