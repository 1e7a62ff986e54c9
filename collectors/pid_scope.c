#include "collectors/pid_scope.h"

#include "collectors/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"

#include <errno.h>

enum { MAX_ANCESTORS = 1000 };

/* Only the initial PID namespace has kernel threads, and the first of them is always PID 2. */
static void find_what_is_hidden(struct pid_scope *scope, const struct host *host)
{
	struct proc_stat stat;
	if (!host->is_procfs)
		return;
	scope->is_denied = proc_stat_read(host->proc_fd, 1, &stat) < 0;
	if (scope->is_denied)
		scope->hidden_by = "other users' processes are hidden (hidepid)";
	else if (proc_stat_read(host->proc_fd, 2, &stat) < 0 || !stat.is_kernel_thread)
		scope->hidden_by = "processes outside this PID namespace are hidden";
}

int pid_scope_open(struct pid_scope *scope, const struct host *host, struct error *err)
{
	*scope = (struct pid_scope){ .proc = directory_list(host->proc_fd, ".") };
	if (!scope->proc)
		return error_system(err, -errno, "listing %s", host->config->proc_root);
	find_what_is_hidden(scope, host);
	return 0;
}

void pid_scope_close(struct pid_scope *scope)
{
	directory_release(&scope->proc);
	free(scope->inside.items);
	free(scope->outside.items);
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

static bool holds(const struct pid_list *list, pid_t pid)
{
	return list->count && bsearch(&pid, list->items, list->count, sizeof pid, compare_pids);
}

static bool is_in_tree(const struct pid_scope *scope, const struct host *host, const struct sample *sample,
                       pid_t pid)
{
	for (int i = 0; i < MAX_ANCESTORS && pid > 0; i++) {
		if (pid == host->config->only_under_pid || sample_find_process(sample, pid))
			return true;
		struct proc_stat stat;
		if (holds(&scope->outside, pid) || proc_stat_read(host->proc_fd, pid, &stat) < 0)
			return false;
		pid = stat.ppid;
	}
	return false;
}

static void keep_only_tree(struct pid_scope *scope, const struct host *host, const struct sample *sample)
{
	struct pid_list outside = { 0 };
	size_t kept = 0;
	for (size_t i = 0; i < scope->inside.count; i++) {
		pid_t pid = scope->inside.items[i];
		if (is_in_tree(scope, host, sample, pid))
			scope->inside.items[kept++] = pid;
		else
			*ARRAY_PUSH(&outside) = pid;
	}
	scope->inside.count = kept;
	free(scope->outside.items);
	scope->outside = outside;
}

void pid_scope_list(struct pid_scope *scope, const struct host *host, const struct sample *sample)
{
	struct pid_list *list = &scope->inside;
	bool in_order = true;
	list->count = 0;
	rewinddir(scope->proc);
	for (struct dirent *entry; list->count < MAX_PROCESSES && (entry = readdir(scope->proc));) {
		pid_t pid = proc_entry_pid(entry->d_name);
		if (!pid)
			continue;
		in_order = in_order && (!list->count || list->items[list->count - 1] < pid);
		*ARRAY_PUSH(list) = pid;
	}
	scope->is_truncated = list->count == MAX_PROCESSES;
	if (!in_order)
		qsort(list->items, list->count, sizeof *list->items, compare_pids);
	if (host->config->only_under_pid)
		keep_only_tree(scope, host, sample);
}
