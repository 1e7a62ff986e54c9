/* What processes, cgroups and devices share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct subject {
	int64_t id;        /* unique within a run of the agent, and so within a segment */
	bool changed;      /* a value, since the sample before */
	bool relabelled;   /* new, or its names changed */
	bool is_withdrawn; /* it departed because its collector stopped, and may well still exist */
	void *user_data;   /* for whoever judges the sample, who also frees it */
};

static inline struct subject new_subject(int64_t id)
{
	return (struct subject){ .id = id, .changed = true, .relabelled = true };
}
