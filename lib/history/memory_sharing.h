/* Counts each page once, where the recorded figures count it for several processes or cgroups. */
#pragma once

#include "lib/model/sample.h"

/* For each process of the sample, the anonymous memory that is counted as its own: pages that a child still
 * shares with its parent are the parent's. They add up to at most `host_bytes`. The caller frees them. */
int64_t *memory_of_processes(const struct sample *sample, int64_t host_bytes);

/* For each cgroup of the sample, what `measure` gives of its values, less what it gives of its children's.
 * UNKNOWN where it gives that. The caller frees them. */
int64_t *memory_of_cgroups(const struct sample *sample, int64_t (*measure)(const int64_t *values));

/* The index of the nearest cgroup at or above the path whose amount is known, or else the count of cgroups.
 */
size_t memory_charged_cgroup(const struct sample *sample, const int64_t *amounts, const char *path);

/* Scales the known amounts down, if need be, until they add up to at most `total`. */
void memory_fit(int64_t *amounts, size_t count, int64_t total);
