#include "cli/client.h"
#include "cli/command.h"
#include "cli/source.h"
#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/store/replay.h"

#include <errno.h>
#include <unistd.h>

static struct buffer note;

enum { TIMEOUT_MS = 10000, POLL_MS = 20 };

/* UNKNOWN until it is in the store. */
static int64_t recorded_at(const struct store *store, const char *text, int64_t since_ms)
{
	int64_t time_ms = UNKNOWN;
	struct replay *replay = replay_open(
		store, &(struct replay_filter){ .begin_ms = since_ms, .end_ms = INT64_MAX, .events = true });
	for (const struct sample *sample; time_ms == UNKNOWN && (sample = replay_next(replay));)
		for (size_t i = 0; i < sample->events.count; i++)
			if (sample->events.items[i].kind == EVENT_MARK &&
			    text_equal(sample->events.items[i].detail, text))
				time_ms = sample->time_ms;
	replay_close(replay);
	return time_ms;
}

static int run(const struct store *store, char **operands)
{
	struct error err;
	SCOPED char *escaped = client_escape(note.data);
	SCOPED char *target = xasprintf("/mark?text=%s", escaped);
	int64_t given_ms = clock_wall_ms(), deadline_ms = clock_awake_ms() + TIMEOUT_MS, time_ms;
	if (client_post(store, target, "", &err) < 0) {
		log_error("the mark was not recorded: %s", err.message);
		return EXIT_FAILURE;
	}
	while ((time_ms = recorded_at(store, note.data, given_ms)) == UNKNOWN &&
	       clock_awake_ms() < deadline_ms)
		usleep(POLL_MS * 1000);
	if (time_ms == UNKNOWN) {
		log_error("the agent took the mark but has not recorded it; see 'memfloor status'");
		return EXIT_FAILURE;
	}
	printf("Marked at %s.\n", time_format(time_ms).text);
	return EXIT_SUCCESS;
}

static int check(char **operands, struct error *err)
{
	for (; *operands; operands++)
		buffer_printf(&note, "%s%s", note.length ? " " : "", *operands);
	if (!note.length)
		return error_set(err, -EINVAL, "say what to note, as in: memfloor mark 'deploy 1.4'");
	if (note.length > MAX_MARK_BYTES)
		return error_set(err, -E2BIG, "the text has %zu bytes, and a mark at most %d", note.length,
		                 MAX_MARK_BYTES);
	return 0;
}

static const struct usage_option options[] = { SOURCE_OPTIONS, { 0 } };

static const struct usage usage = {
	.name = "memfloor mark",
	.synopsis = "[OPTION]... TEXT",
	.description = "Have the running agent take a sample now, with TEXT as an event of kind 'mark'. "
		       "Timelines and charts show it. For root and the store's owner.",
	.options = options,
	.examples = WORDS("memfloor mark 'deploy 1.4'",
	                  "memfloor dump event --json | jq 'select(.kind == \"mark\")'"),
	.most_operands = ANY_OPERANDS,
	.check = check,
};

const struct command mark_command = { "Put a note on the timeline", &usage, .run_on_store = run };
