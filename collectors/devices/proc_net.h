/* The files in /proc/net, for the collectors of network traffic. */
#pragma once

#include "collectors/collector.h"

#include <net/if.h>

#define PROC_NET_REMEDY "Mount the whole of /proc (no subset=pid), or point host.proc_root at it."

/* Reads a file of the agent's network namespace. `*text` is as file_cache_read() gives it. */
int proc_net_read(const struct host *host, const char *name, const char **text, struct error *err);
/* Adds a line of net/dev to `values`, which goes by enum device_field. False if the line is a heading. */
bool proc_net_parse_interface(const char *line, char name[IFNAMSIZ], int64_t *values);
