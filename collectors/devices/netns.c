/* Traffic in each network namespace other than the agent's, named after the pod or service in it. */
#include "collectors/devices/device_table.h"
#include "collectors/devices/proc_net.h"
#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_FILE = 8 << 20 };

/* By namespace, and in each the oldest process first. */
static int compare_namespaces(const void *a, const void *b)
{
	const struct process *first = *(struct process *const *)a, *second = *(struct process *const *)b;
	if (first->netns != second->netns)
		return first->netns < second->netns ? -1 : 1;
	if (first->start_ticks != second->start_ticks)
		return first->start_ticks < second->start_ticks ? -1 : 1;
	return first->pid - second->pid;
}

/* A pod's containers share their namespace. Other services that do are not told apart. */
static char *owner_of(struct process *const *members, size_t count)
{
	const char *service = members[0]->identity->service;
	bool is_shared = false;
	for (size_t i = 0; i < count; i++) {
		const struct identity *identity = members[i]->identity;
		if (identity->pod && identity->namespace)
			return xasprintf("%s/%s", identity->namespace, identity->pod);
		is_shared |= !text_equal(identity->service, service);
	}
	return xasprintf("%s%s", service, is_shared ? " and others" : "");
}

/* The process may have moved since it was named. */
static bool is_still_in(const struct host *host, const struct process *process)
{
	struct stat info;
	return fstatat(host->proc_fd, proc_path(process->pid, process->live_thread, "ns/net").text, &info,
	               0) == 0 &&
	       info.st_ino == process->netns;
}

/* Sums its interfaces but for the loopback, and gives whether it has any. */
static bool read_namespace(const struct host *host, const struct process *process, int64_t *sums)
{
	SCOPED_BUFFER text = { 0 };
	bool has_interface = false;
	if (file_read(host->proc_fd, proc_path(process->pid, process->live_thread, "net/dev").text, &text,
	              LARGEST_FILE) < 0)
		return false;
	values_forget(sums, DEVICE_FIELD_COUNT);
	for (const char *line = text.data; text.length && *line; line = next_line(line)) {
		char name[IFNAMSIZ];
		if (!text_after(line + strspn(line, " "), "lo:"))
			has_interface |= proc_net_parse_interface(line, name, sums);
	}
	return has_interface;
}

static void note_namespace(const struct host *host, struct device_table *table,
                           struct process *const *members, size_t count)
{
	size_t reader = 0;
	while (reader < count && !is_still_in(host, members[reader]))
		reader++;
	int64_t values[DEVICE_FIELD_COUNT];
	if (reader == count || !read_namespace(host, members[reader], values))
		return;
	char name[16];
	snprintf(name, sizeof name, "%u", members[0]->netns);
	struct device *netns = device_table_note(table, name, values);
	if (!netns)
		return;
	SCOPED char *owner = owner_of(members + reader, count - reader);
	device_table_describe(table, netns, NULL, owner);
	netns->is_virtual = true;
}

static int netns_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	struct stat own;
	if (fstatat(host->proc_fd, "self/ns/net", &own, 0) != 0 &&
	    fstatat(host->proc_fd, "1/ns/net", &own, 0) != 0)
		return error_system(err, -errno, "reading %s/self/ns/net", host->config->proc_root);
	struct process_list inside = { 0 };
	for (size_t i = 0; i < sample->processes.count; i++) {
		struct process *process = sample->processes.items[i];
		if (process->netns && process->netns != own.st_ino && process->identity)
			*ARRAY_PUSH(&inside) = process;
	}
	if (inside.count)
		qsort(inside.items, inside.count, sizeof(void *), compare_namespaces);
	struct device_table table = { sample, DEVICE_NETNS };
	for (size_t first = 0, end = 0; first < inside.count; first = end) {
		while (end < inside.count && inside.items[end]->netns == inside.items[first]->netns)
			end++;
		note_namespace(host, &table, inside.items + first, end - first);
	}
	device_table_finish(&table);
	free(inside.items);
	return 0;
}

static void netns_withdraw(struct sample *sample)
{
	device_table_clear(sample, DEVICE_NETNS);
}

const struct collector netns_collector = {
	.name = "netns",
	.remedy = PROC_NET_REMEDY,
	.is_only_context = true,
	.read = netns_read,
	.withdraw = netns_withdraw,
};
