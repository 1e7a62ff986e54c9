/* memfloor-gauges: writes a struct gauge_answer for each process, so that the agent itself parses no
 * untrusted files or memory. */
#include "lib/base/exit.h"
#include "lib/base/file.h"
#include "samplers/confine.h"
#include "samplers/gauges/locate.h"
#include "samplers/runtimes/runtime.h"
#include "samplers/target/memory.h"

#include <errno.h>

static int locate(struct target_process *process, struct gauge_map *map)
{
	struct target_layout layout = { 0 };
	struct managed_runtime runtime = { 0 };
	struct modules modules;
	if (!memory_is_readable(process))
		return -EPERM;
	int code = layout_read(process, &layout);
	modules_open(&modules, process);
	modules_update(&modules, process, &layout);
	runtime_recognise(&runtime, &modules);
	if (code == 0)
		code = gauges_locate(
			&(struct gauge_target){ process, &layout, modules_find_path(&modules, runtime.path) },
			runtime.kind, map);
	code = modules.count ? code : -ESRCH;
	modules_close(&modules);
	layout_free(&layout);
	return code;
}

int main(int argc, char **argv)
{
	if (argc < 3 || argc % 2 == 0 || isatty(STDOUT_FILENO)) {
		fputs("memfloord starts this program.\n", stderr);
		return EXIT_USAGE;
	}
	confine(0);
	for (int i = 1; i < argc; i += 2) {
		struct gauge_answer answer = { GAUGE_ANSWER_VERSION, (pid_t)strtol(argv[i], NULL, 10) };
		struct target_process process;
		answer.code = target_open(&process, answer.pid, strtoll(argv[i + 1], NULL, 10),
		                          &(struct error){ 0 });
		if (answer.code == 0)
			answer.code = locate(&process, &answer.map);
		target_close(&process);
		if (file_write_all(STDOUT_FILENO, &answer, sizeof answer) < 0)
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
