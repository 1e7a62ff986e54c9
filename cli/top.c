/* memfloor top and memfloor replay: one screen, begun at the end of the recording or in its past. */
#include "cli/command.h"
#include "cli/screen/draw.h"
#include "cli/screen/keys.h"
#include "cli/screen/terminal.h"
#include "cli/source.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <errno.h>

enum { TICK_MS = 500 };

static const char *start_time, *view_name; /* NULL unless they are given */

static void interact(struct screen *screen)
{
	for (int64_t tick_ms = clock_awake_ms() + TICK_MS;;) {
		SCOPED_CANVAS canvas = terminal_canvas();
		screen_draw(screen, &canvas);
		terminal_show(&canvas);
		int64_t wait_ms = tick_ms - clock_awake_ms();
		int key = terminal_read(wait_ms > 0 && !screen_lacks_sparklines(screen) ? (int)wait_ms : 0);
		if (key == PRESS_NOTHING)
			screen_read_sparklines(screen);
		if (key == PRESS_HANGUP || (key != PRESS_NOTHING && !keys_press(screen, key)))
			return;
		if (clock_awake_ms() >= tick_ms) {
			screen_tick(screen);
			tick_ms = clock_awake_ms() + TICK_MS;
		}
	}
}

static int present(struct screen *screen, bool is_live, struct error *err)
{
	for (size_t view = 0; view < VIEW_COUNT; view++)
		if (text_equal(views[view].name, view_name))
			screen->view = view;
	if (screen->catalog.count && !start_time)
		screen_go(screen, is_live ? SIZE_MAX : 0, is_live ? PLAYBACK_LIVE : PLAYBACK_PAST);
	else if (screen->catalog.count && screen_go_to_time(screen, start_time, err) < 0)
		return error_prefix(err, -ERANGE, "cannot go to '%s'", start_time);
	int code = terminal_open(err);
	if (code == 0) {
		log_divert(&screen->notice);
		interact(screen);
		log_divert(NULL);
		terminal_close();
	}
	if (code != -ENOTTY)
		return code;
	if (screen->notice.message[0])
		log_info("%s", screen->notice.message);
	screen_read_sparklines(screen);
	if (screen->catalog.count)
		screen_print(screen, stdout);
	else
		log_warning("nothing has been recorded in %s", screen->store->path);
	return 0;
}

static int run(const struct store *store, bool is_live)
{
	struct error err;
	struct screen screen;
	screen_open(&screen, store);
	int code = present(&screen, is_live, &err);
	screen_close(&screen);
	return code < 0 ? command_failed(&err) : EXIT_SUCCESS;
}

static int run_top(const struct store *store, char **operands)
{
	return run(store, true);
}

static int run_replay(const struct store *store, char **operands)
{
	return run(store, false);
}

static const struct usage_option options[] = {
	/* The time is only checked here. The screen reads it, as it does one that is typed. */
	{ "begin", "TIME", "begin there: " TIME_FORMS, .letter = 'b', .text = &start_time,
	  .time_ms = &(int64_t){ 0 } },
	{ "view", "VIEW", "what to list", .text = &view_name,
	  .words = WORDS("processes", "services", "cgroups", "incidents", "events", "disk", "network",
	                 "filesystems") },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage top_usage = {
	.name = "memfloor top",
	.synopsis = "[OPTION]...",
	.description = "Show what the agent records, as it comes. Leaks are listed first; Enter tells the "
		       "story. Piped, it prints that one moment as plain text.",
	.options = options,
	.examples = WORDS("memfloor top", "memfloor top --view services | head -20"),
	.verbatim = KEYS_HELP,
};

const struct command top_command = { "Watch the host live, and step back in time", &top_usage,
	                             .run_on_store = run_top };

static const struct usage replay_usage = {
	.name = "memfloor replay",
	.synopsis = "[OPTION]...",
	.description = "Show the host as it was, at the start of the recording or at the time given. Piped, "
		       "it prints that one moment as plain text.",
	.options = options,
	.examples = WORDS("memfloor replay -b 03:00",
	                  "memfloor replay -b 'yesterday 14:00' --view cgroups | less -S"),
	.verbatim = KEYS_HELP,
};

const struct command replay_command = { "The same screen, begun in the past", &replay_usage,
	                                .run_on_store = run_replay };
