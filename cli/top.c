/* memfloor top and memfloor replay: one screen, begun at the end of the recording or in its past. */
#include "cli/command.h"
#include "cli/screen/draw.h"
#include "cli/screen/keys.h"
#include "cli/screen/terminal.h"
#include "cli/source.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/moment.h"
#include "lib/base/text.h"

#include <errno.h>

extern const struct command top_command, replay_command;

enum { TICK_MS = 500 };
#define VIEW_NAMES "processes, services, cgroups, incidents or events"

struct start {
	const char *time; /* NULL if none was given */
	bool is_live;
	size_t view;
};

static void interact(struct screen *screen)
{
	for (int64_t tick_ms = clock_awake_ms() + TICK_MS;;) {
		SCOPED_CANVAS canvas = terminal_canvas();
		screen_draw(screen, &canvas);
		terminal_show(&canvas);
		int64_t wait_ms = tick_ms - clock_awake_ms();
		int key = terminal_read(wait_ms > 0 && !screen_lacks_trails(screen) ? (int)wait_ms : 0);
		if (key == PRESS_NOTHING)
			screen_read_trails(screen);
		if (key == PRESS_HANGUP || (key != PRESS_NOTHING && !keys_press(screen, key)))
			return;
		if (clock_awake_ms() >= tick_ms) {
			screen_tick(screen);
			tick_ms = clock_awake_ms() + TICK_MS;
		}
	}
}

static int present(struct screen *screen, const struct start *start, struct error *err)
{
	screen->view = start->view;
	if (screen->catalog.count && !start->time)
		screen_go(screen, start->is_live ? SIZE_MAX : 0, start->is_live ? PACE_LIVE : PACE_STILL);
	else if (screen->catalog.count && screen_go_to_time(screen, start->time, err) < 0)
		return error_prefix(err, -ERANGE, "cannot go to '%s'", start->time);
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
	screen_read_trails(screen);
	if (screen->catalog.count)
		screen_print(screen, stdout);
	else
		log_warning("nothing has been recorded in %s", screen->store->path);
	return 0;
}

static bool find_view(const char *name, size_t *view)
{
	for (*view = 0; *view < VIEW_COUNT; ++*view)
		if (text_equal(views[*view].name, name))
			return true;
	return false;
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = {
		SOURCE_OPTIONS,
		{ "begin", required_argument, NULL, 'b' },
		{ "view", required_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{ NULL, 0, NULL, 0 },
	};
	struct source source = { 0 };
	struct start start = { NULL, command == &top_command };
	struct error err;
	for (int option; (option = option_next(argc, argv, "b:", options)) != -1;) {
		if (option == 'b')
			start.time = optarg;
		if (option == 'b' && moment_parse(optarg, clock_wall_ms(), &(int64_t){ 0 }, &err) < 0)
			return command_misused(command, "'%s': %s", optarg, err.message);
		if (option == 'v' && !find_view(optarg, &start.view))
			return command_misused(command, "'%s': expected " VIEW_NAMES, optarg);
		if (option != 'b' && option != 'v' && !source_take_option(&source, option))
			return command_other_option(command, option);
	}
	if (optind < argc)
		return command_misused(command, "unexpected argument '%s'", argv[optind]);
	SCOPED_STORE store = STORE_UNOPENED;
	int status = source_open(&source, &store);
	if (status != EXIT_SUCCESS)
		return status;
	struct screen screen;
	screen_open(&screen, &store);
	int code = present(&screen, &start, &err);
	screen_close(&screen);
	return code < 0 ? command_failed(&err) : EXIT_SUCCESS;
}

static int run_top(int argc, char **argv)
{
	return run(&top_command, argc, argv);
}

static int run_replay(int argc, char **argv)
{
	return run(&replay_command, argc, argv);
}

#define SCREEN_HELP \
	"Piped, it prints that one moment as plain text.\n" \
	"\n" \
	"  -b, --begin TIME\n" \
	"                  begin there: 13:30, 'yesterday 14:00', '10m ago', epoch seconds, ...\n" \
	"  --view VIEW     " VIEW_NAMES "\n" SOURCE_HELP "\n" KEYS_HELP "\n"

const struct command top_command = {
	.name = "top",
	.summary = "Watch the host live, and step back in time",
	.help = "Usage: memfloor top [OPTION]...\n"
		"Show what the agent records, as it comes. Leaks are listed first; Enter tells the "
		"story.\n" SCREEN_HELP "Examples:\n"
		"  memfloor top\n"
		"  memfloor top --view services | head -20\n",
	.run = run_top,
};

const struct command replay_command = {
	.name = "replay",
	.summary = "The same screen, begun in the past",
	.help = "Usage: memfloor replay [OPTION]...\n"
		"Show the host as it was, at the start of the recording or at the time given.\n" SCREEN_HELP
		"Examples:\n"
		"  memfloor replay -b 03:00\n"
		"  memfloor replay -b 'yesterday 14:00' --view cgroups | less -S\n",
	.run = run_replay,
};
