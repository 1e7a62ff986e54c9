#include "agent/http/redaction.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

/* A field that is not listed is kept back. */
static const bool is_in_proc[PROCESS_FIELD_COUNT] = {
	[PROCESS_anon_bytes] = true,   [PROCESS_swap_bytes] = true,       [PROCESS_file_bytes] = true,
	[PROCESS_shmem_bytes] = true,  [PROCESS_vsize_bytes] = true,      [PROCESS_minor_faults] = true,
	[PROCESS_major_faults] = true, [PROCESS_threads] = true,          [PROCESS_cpu_seconds] = true,
	[PROCESS_peak_bytes] = true,   [PROCESS_cpu_wait_seconds] = true,
};

static struct identity *redact_identity(const struct identity *identity, struct identity *draft)
{
	*draft = identity_draft(identity);
	draft->build_id = NULL;
	return draft;
}

static struct agent_status *redact_status(const struct agent_status *status)
{
	struct agent_status *redacted = record_copy(status);
	for (size_t i = 0; i < redacted->leaks.count; i++) {
		redacted->leaks.items[i] = record_unshare(redacted->leaks.items[i]);
		text_replace(&redacted->leaks.items[i]->subject.build_id, NULL);
		text_replace(&redacted->leaks.items[i]->signature, NULL);
	}
	return redacted;
}

unsigned answer_redacted(const struct route *route, const struct snapshot *snapshot, struct buffer *body)
{
	size_t service_count = snapshot->services.count, victim_count = snapshot->victims.count;
	SCOPED struct identity *drafts = xcalloc(service_count + victim_count, sizeof *drafts);
	SCOPED struct listed_service *services = xcalloc(service_count, sizeof *services);
	SCOPED struct victim *victims = xcalloc(victim_count, sizeof *victims);
	SCOPED_RECORD struct agent_status *status = redact_status(snapshot->status);
	for (size_t i = 0; i < service_count; i++) {
		services[i] = snapshot->services.items[i];
		services[i].identity = redact_identity(services[i].identity, &drafts[i]);
		for (size_t field = 0; field < PROCESS_FIELD_COUNT; field++)
			if (!is_in_proc[field])
				services[i].value[field] = UNKNOWN;
	}
	for (size_t i = 0; i < victim_count; i++) {
		victims[i] = snapshot->victims.items[i];
		victims[i].identity = redact_identity(victims[i].identity, &drafts[service_count + i]);
	}
	struct snapshot redacted = *snapshot;
	redacted.status = status;
	redacted.services.items = services;
	redacted.victims.items = victims;
	/* /proc tells others neither who shares a namespace, nor how full a mount in a private directory is.
	 */
	redacted.devices[DEVICE_NETNS].count = redacted.devices[DEVICE_FILESYSTEM].count = 0;
	/* The kernel lets only the privileged count on all CPUs. */
	redacted.pmc_count = 0;
	redacted.host[HOST_instructions_per_cycle] = UNKNOWN;
	redacted.host[HOST_cache_mpki] = redacted.host[HOST_tlb_mpki] = UNKNOWN;
	return route->answer(&redacted, body);
}
