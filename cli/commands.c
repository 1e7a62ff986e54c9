#include "cli/command.h"

/* In the order of `memfloor --help`. Each NAME is `const struct command NAME_command`. */
#define COMMANDS(X) \
	X(top) \
	X(replay) \
	X(leaks) \
	X(show) \
	X(sample) \
	X(heap) \
	X(memory) \
	X(status) \
	X(doctor) \
	X(dump) \
	X(report) \
	X(snapshot) \
	X(mark) \
	X(silence) \
	X(test_alert) \
	X(analyze) \
	X(watch)

#define DECLARE(name) extern const struct command name##_command;
#define LIST(name) &name##_command,

COMMANDS(DECLARE)
const struct command *const commands[] = { COMMANDS(LIST) NULL };
