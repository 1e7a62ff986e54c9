/* Network traffic: by interface, by namespace, and TCP's own counts. The kernel keeps none by process. */
#include "collectors/collector.h"
#include "collectors/devices/device_table.h"
#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REMEDY "Mount the whole of /proc (no subset=pid), or point host.proc_root at it."

enum {
	LARGEST_FILE = 8 << 20,
	SAMPLES_PER_DESCRIPTION = 64, /* an interface can be put under another at any time */
	NO_FIELD = -1,
};

/* `net` is that of the reader, who is not in another PID namespace's /proc. */
static int read_net_file(const struct host *host, const char *name, const char **text, struct error *err)
{
	char path[32];
	snprintf(path, sizeof path, "1/net/%s", name);
	int code = file_cache_read(host->files, host->proc_fd, "", path + 2, text);
	if (code == -ENOENT)
		code = file_cache_read(host->files, host->proc_fd, "", path, text);
	return code < 0 ? error_system(err, code, "reading %s/%s", host->config->proc_root, path + 2) : 0;
}

/* Adds a line of net/dev to `values`, and gives whether it is an interface's. */
static bool parse_interface(const char *line, char *name, int64_t *values)
{
	static const int columns[] = {
		DEVICE_received_bytes,
		DEVICE_received_packets,
		DEVICE_receive_errors,
		DEVICE_receive_drops,
		NO_FIELD,
		NO_FIELD,
		NO_FIELD,
		NO_FIELD,
		DEVICE_sent_bytes,
		DEVICE_sent_packets,
		DEVICE_send_errors,
		DEVICE_send_drops,
	};
	line += strspn(line, " ");
	size_t length = strcspn(line, ":\n");
	if (line[length] != ':' || !length || length >= IFNAMSIZ)
		return false;
	*(char *)mempcpy(name, line, length) = '\0';
	const char *cursor = line + length + 1;
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		int64_t number = scan_number(&cursor);
		if (columns[i] != NO_FIELD && number >= 0 && or_zero(values[columns[i]]) < INT64_MAX / 16)
			values[columns[i]] = or_zero(values[columns[i]]) + number;
	}
	return true;
}

static bool has_link(const struct host *host, const struct device *interface, const char *link)
{
	SCOPED char *path = xasprintf("class/net/%s/%s", interface->name, link);
	return faccessat(host->sys_fd, path, F_OK, 0) == 0;
}

/* On Azure, eth0 also counts the traffic of the virtual function that it is the master of. */
static void describe(const struct host *host, struct device_table *table, struct device *interface)
{
	bool is_loopback = text_equal(interface->name, "lo");
	interface->is_virtual = !is_loopback && (!has_link(host, interface, "device") ||
	                                         has_link(host, interface, "master/device"));
	device_table_describe(table, interface,
	                      is_loopback             ? "loopback"
	                      : interface->is_virtual ? "virtual"
	                                              : INTERFACE_TYPE_REAL,
	                      NULL);
}

static int interface_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	const char *text;
	int code = read_net_file(host, "dev", &text, err);
	if (code < 0)
		return code;
	struct device_table table = { sample, DEVICE_INTERFACE };
	for (const char *line = text; *line; line = next_line(line)) {
		char name[IFNAMSIZ];
		int64_t values[DEVICE_FIELD_COUNT];
		values_forget(values, DEVICE_FIELD_COUNT);
		if (!parse_interface(line, name, values))
			continue;
		if (text_equal(name, "lo"))
			sample->host[HOST_loopback_bytes] = values[DEVICE_sent_bytes];
		struct device *interface = device_table_note(&table, name, values);
		if (interface && (interface->is_new ||
		                  (interface->is_recorded && sample->seq % SAMPLES_PER_DESCRIPTION == 0)))
			describe(host, &table, interface);
	}
	if (device_table_finish(&table)) {
		sample->host[HOST_net_received_bytes] = sample->device_totals[DEVICE_received_bytes];
		sample->host[HOST_net_sent_bytes] = sample->device_totals[DEVICE_sent_bytes];
	}
	return 0;
}

static void interface_withdraw(struct sample *sample)
{
	device_table_clear(sample, DEVICE_INTERFACE);
}

const struct collector interface_collector = {
	.name = "interface",
	.remedy = REMEDY,
	.is_only_context = true,
	.read = interface_read,
	.withdraw = interface_withdraw,
};

static int compare_namespaces(const void *a, const void *b)
{
	const struct process *first = *(struct process *const *)a, *second = *(struct process *const *)b;
	if (first->netns != second->netns)
		return first->netns < second->netns ? -1 : 1;
	return first->start_ticks != second->start_ticks ? (first->start_ticks < second->start_ticks ? -1 : 1)
	                                                 : first->pid - second->pid;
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
			has_interface |= parse_interface(line, name, sums);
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
	.remedy = REMEDY,
	.is_only_context = true,
	.read = netns_read,
	.withdraw = netns_withdraw,
};

/* net/snmp has a line of names, and then one of their values. */
static void parse_tcp(const char *text, int64_t *host)
{
	static const struct key keys[] = { { "OutSegs", HOST_tcp_sent_segments },
		                           { "RetransSegs", HOST_tcp_retransmits },
		                           { NULL, 0 } };
	while (*text && !text_after(text, "Tcp:"))
		text = next_line(text);
	for (const char *name = text, *value = next_line(text);; name++, value++) {
		size_t length = strcspn(name, " \n");
		keyed_take(keys, name, length, value, host);
		name += length;
		value += strcspn(value, " \n");
		if (*name != ' ' || *value != ' ')
			return;
	}
}

static int tcp_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	const char *text;
	int code = read_net_file(host, "snmp", &text, err);
	parse_tcp(text, sample->host);
	return code;
}

const struct collector tcp_collector = {
	.name = "tcp",
	.remedy = REMEDY,
	.is_only_context = true,
	.read = tcp_read,
};
