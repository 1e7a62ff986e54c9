/* The TCP segments that were sent and retransmitted. */
#include "collectors/devices/proc_net.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <string.h>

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
	int code = proc_net_read(host, "snmp", &text, err);
	parse_tcp(text, sample->host);
	return code;
}

const struct collector tcp_collector = {
	.name = "tcp",
	.remedy = PROC_NET_REMEDY,
	.is_only_context = true,
	.read = tcp_read,
};
