/* An incident as the record that users see. docs/commands.md lists its keys. */
#pragma once

#include "agent/tracking/limits.h"

/* What a review makes of one subject. */
struct finding {
	struct watch *watch;
	const struct series *series; /* NULL for WATCH_LIVES */
	enum signal signal;
	struct trend_verdict verdict;
	const char *outcome; /* why it gets no incident although it rises, or NULL */
};

/* Whether the rise may still be garbage that the JVM has had no reason to collect. */
static inline bool finding_is_presumed(const struct finding *finding)
{
	return finding->series && finding->signal == SIGNAL_HEAP && finding->watch->process->heap_is_presumed;
}

/* Replaces the record. What only the earlier one knows, such as the diagnosis, is carried over. */
void describe_incident(struct incident *incident, const struct sample *sample, const struct finding *finding,
                       const struct prospect *prospect);
json_t *describe_reason(const struct finding *finding);
/* The floor of the incident's series as [[time, value], ...], or NULL if it has none. */
json_t *describe_floors(const struct incident *incident, const struct sample *sample);
