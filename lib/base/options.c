#include "lib/base/options.h"

#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

int option_next(int argc, char **argv, const char *letters, const struct option *options)
{
	bool in_order = letters[0] == '+';
	SCOPED char *quiet = xasprintf("%s:h%s", in_order ? "+" : "", letters + in_order);
	int option = getopt_long(argc, argv, quiet, options, NULL);
	if (option == ':')
		log_error("option %s needs a value", argv[optind - 1]);
	else if (option == '?' && optopt && !text_after(argv[optind - 1], "--"))
		log_error("unknown option -%c", optopt);
	else if (option == '?')
		log_error("unknown option %s", argv[optind - 1]);
	return option == ':' ? '?' : option;
}
