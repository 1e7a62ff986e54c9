#include "lib/history/incident.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/json.h"
#include "lib/store/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

/* A chart shows this much of the rise's length before and after it. */
#define LEAD_SHARE 0.5
#define TRAIL_SHARE 0.1
enum { LEAST_MARGIN_SECONDS = 30 };

static void take_floors(struct incident_story *story, const json_t *floors)
{
	size_t index;
	const json_t *pair;
	json_array_foreach(floors, index, pair) {
		const json_t *time = json_array_get(pair, 0), *value = json_array_get(pair, 1);
		if (json_is_number(time) && json_is_number(value))
			*ARRAY_PUSH(&story->floors) = (struct point){ seconds_to_ms(json_number_value(time)),
				                                      json_number_value(value) };
	}
}

int incident_story_read(const struct store *store, const json_t *status, int64_t id,
                        struct incident_story *out, struct error *err)
{
	*out = (struct incident_story){ 0 };
	SCOPED_JSON *floors = NULL;
	int code = ledger_read_incident(store, id, &out->record, &floors, err);
	take_floors(out, floors);
	size_t index;
	json_t *live;
	json_array_foreach(json_object_get(status, "leaks"), index, live) {
		if (json_integer_value(json_object_get(live, "id")) == id) {
			json_decref(out->record);
			out->record = json_incref(live);
		}
	}
	if (out->record)
		return 0;
	return code < 0 ? code : error_set(err, -ENOENT, "there is no incident %" PRId64, id);
}

void incident_story_free(struct incident_story *story)
{
	json_decref(story->record);
	free(story->floors.items);
	*story = (struct incident_story){ 0 };
}

/* A leak that was found across restarts belongs to a program, not to one process. */
static enum history_kind kind_of(const json_t *record)
{
	const char *kind = json_text_at(record, "kind", NULL);
	if (!text_equal(kind, "process"))
		return text_equal(kind, "cgroup") ? HISTORY_CGROUP : HISTORY_HOST;
	bool is_one = json_is_integer(json_object_get(record, "start_ticks")) &&
	              !(json_number_at(record, "lives") > 0);
	return is_one ? HISTORY_PROCESS : HISTORY_SERVICE;
}

struct history_query incident_query(const json_t *record, size_t points)
{
	enum history_kind kind = kind_of(record);
	double onset = fmin(json_number_at(record, "onset"), json_number_at(record, "opened"));
	double closed = json_number_at(record, "closed");
	double length = fmax(closed, json_number_at(record, "updated")) - onset;
	return (struct history_query){
		.kind = kind,
		.pid = (pid_t)json_integer_value(json_object_get(record, "pid")),
		.start_ticks = json_integer_value(json_object_get(record, "start_ticks")),
		.name = json_text_at(record, kind == HISTORY_CGROUP ? "cgroup" : "service", ""),
		.program = json_text_at(record, "program", NULL),
		.begin_ms = seconds_to_ms(onset - fmax(LEAD_SHARE * length, LEAST_MARGIN_SECONDS)),
		.end_ms = isnan(closed)
		                  ? INT64_MAX
		                  : seconds_to_ms(closed + fmax(TRAIL_SHARE * length, LEAST_MARGIN_SECONDS)),
		.points = points,
	};
}

const char *incident_track(const json_t *record)
{
	static const char *const by_signal[][2] = {
		{ "threads", "threads" },
		{ "heap", "heap_floor_bytes" },
		{ "metaspace", "metaspace_bytes" },
		{ "shmem", "shmem_bytes" },
		{ "fds", "fds" },
		{ "kernel", "kernel_bytes" },
		{ "slab", "slab_unreclaimable_bytes" },
		{ "vmalloc", "vmalloc_bytes" },
		{ "unaccounted", "unaccounted_bytes" },
	};
	static const char *const of_memory[HISTORY_KIND_COUNT] = {
		[HISTORY_HOST] = "used_bytes",
		[HISTORY_PROCESS] = "native_bytes",
		[HISTORY_SERVICE] = "largest_bytes",
		[HISTORY_CGROUP] = "private_bytes",
	};
	for (size_t i = 0; i < ARRAY_SIZE(by_signal); i++)
		if (text_equal(json_text_at(record, "signal", NULL), by_signal[i][0]))
			return by_signal[i][1];
	return of_memory[kind_of(record)];
}
