#include "lib/base/log.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <errno.h>
#include <stdarg.h>

static struct error *diverted_to;

void log_divert(struct error *latest)
{
	diverted_to = latest;
}

__attribute__((format(printf, 2, 0))) static void log_line(const char *level, const char *format,
                                                           va_list args)
{
	char line[2048];
	vsnprintf(line, sizeof line, format, args);
	SCOPED char *printable = text_printable(line);
	if (diverted_to)
		error_set(diverted_to, 0, "%s%s", level, printable);
	else
		fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, level, printable);
}

#define DEFINE_LOG(name, level) \
	void name(const char *format, ...) \
	{ \
		va_list args; \
		va_start(args, format); \
		log_line(level, format, args); \
		va_end(args); \
	}

DEFINE_LOG(log_info, "")
DEFINE_LOG(log_warning, "warning: ")
DEFINE_LOG(log_error, "error: ")
