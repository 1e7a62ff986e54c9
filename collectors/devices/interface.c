/* Traffic on each network interface. The kernel counts none by process. */
#include "collectors/devices/device_table.h"
#include "collectors/devices/proc_net.h"
#include "lib/base/alloc.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <unistd.h>

/* An interface can be put under another at any time, so its type is checked this often. */
enum { SAMPLES_PER_DESCRIPTION = 64 };

static bool has_link(const struct host *host, const struct device *interface, const char *link)
{
	SCOPED char *path = xasprintf("class/net/%s/%s", interface->name, link);
	return faccessat(host->sys_fd, path, F_OK, 0) == 0;
}

static const char *interface_type(const struct host *host, const struct device *interface)
{
	if (text_equal(interface->name, "lo"))
		return "loopback";
	/* On Azure, eth0 also counts the traffic of the virtual function that it is the master of. */
	if (!has_link(host, interface, "device") || has_link(host, interface, "master/device"))
		return "virtual";
	return INTERFACE_TYPE_REAL;
}

static void describe(const struct host *host, struct device_table *table, struct device *interface)
{
	device_table_describe(table, interface, interface_type(host, interface), NULL);
	interface->is_virtual = text_equal(interface->type, "virtual");
}

static int interface_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	const char *text;
	int code = proc_net_read(host, "dev", &text, err);
	if (code < 0)
		return code;
	struct device_table table = { sample, DEVICE_INTERFACE };
	for (const char *line = text; *line; line = next_line(line)) {
		char name[IFNAMSIZ];
		int64_t values[DEVICE_FIELD_COUNT];
		values_forget(values, DEVICE_FIELD_COUNT);
		if (!proc_net_parse_interface(line, name, values))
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
	.remedy = PROC_NET_REMEDY,
	.is_only_context = true,
	.read = interface_read,
	.withdraw = interface_withdraw,
};
