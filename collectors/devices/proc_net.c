#include "collectors/devices/proc_net.h"

#include "lib/base/alloc.h"
#include "lib/base/keyed.h"

#include <errno.h>
#include <string.h>

enum { NO_FIELD = -1 };

int proc_net_read(const struct host *host, const char *name, const char **text, struct error *err)
{
	char path[32];
	snprintf(path, sizeof path, "net/%s", name);
	int code = file_cache_read(host->files, host->proc_fd, "", path, text);
	/* `net` links to `self/net`, and the /proc of another PID namespace has no `self`. */
	if (code == -ENOENT) {
		snprintf(path, sizeof path, "1/net/%s", name);
		code = file_cache_read(host->files, host->proc_fd, "", path, text);
	}
	return code < 0 ? error_system(err, code, "reading %s/net/%s", host->config->proc_root, name) : 0;
}

bool proc_net_parse_interface(const char *line, char name[IFNAMSIZ], int64_t *values)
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
