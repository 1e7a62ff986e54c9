/* Finding, starting and reaping the helper's process. */
#pragma once

#include "lib/helper/helper.h"

struct helper_process {
	pid_t pid;
	int output_fd;   /* does not block */
	int lifeline_fd; /* the kernel kills the helper when this is closed */
};

int helper_process_start(const struct helper_request *request, struct helper_process *out, struct error *err);
/* Kills the process unless `pid` is 0, which marks one that was reaped. */
void helper_process_end(struct helper_process *process);
