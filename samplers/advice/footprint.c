#include "samplers/advice/footprint.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"
#include "samplers/advice/headroom.h"

#include <errno.h>
#include <math.h>

/* How long advice stays valid: long enough for someone to read it, and less than a day. */
enum { SHORTEST_S = 5 * 60, LONGEST_S = 12 * 3600 };
/* A sample's rate is rough, and load varies. */
static const double RATE_MARGIN = 2;

struct room_check {
	const char *name;
	double room, need;
	double need_per_byte; /* of the process's growth */
};

static int check(const struct room_check *limit, double bytes_per_second, struct tool_fit *fit,
                 struct error *why)
{
	if (limit->room < limit->need)
		return error_set(why, -ENOSPC, "it could take %s, and %s has room for %s",
		                 size_format(limit->need).text, limit->name, size_format(limit->room).text);
	/* fmin() passes over the NaN of unknown room. */
	fit->lasts_s = fmin(fit->lasts_s, (limit->room - limit->need) /
	                                          (limit->need_per_byte * RATE_MARGIN * bytes_per_second));
	if (fit->lasts_s < SHORTEST_S)
		return error_set(why, -ENOSPC,
		                 "within minutes the process will have grown too large for it in %s",
		                 limit->name);
	return 0;
}

static int fit_in(const char *directory, const struct footprint *footprint,
                  const struct tool_subject *subject, struct tool_fit *fit, struct error *why)
{
	*fit = (struct tool_fit){ footprint->memory_bytes + footprint->memory_factor * subject->bytes,
		                  footprint->file_bytes + footprint->file_factor * subject->bytes, directory,
		                  LONGEST_S };
	bool sees_all, is_in_memory = false;
	double disk = fit->file_bytes > 0
	                      ? headroom_of_directory(subject->process_fd, directory, &is_in_memory)
	                      : INFINITY;
	double cgroups = headroom_of_cgroups(subject->root_fd, subject->process_fd, &sees_all);
	double per_byte = 1 + footprint->memory_factor;
	double charged = fit->memory_bytes + is_in_memory * fit->file_bytes;
	double charged_per_byte = per_byte + is_in_memory * footprint->file_factor;
	const struct room_check limits[] = {
		{ "its cgroup", cgroups, charged, charged_per_byte },
		{ "the host", headroom_of_host(subject->root_fd), charged, charged_per_byte },
		{ "its ulimit", headroom_of_rlimits(subject->process_fd), fit->memory_bytes, per_byte },
		{ directory, disk, fit->file_bytes, footprint->file_factor },
	};
	const char *unknown = sees_all ? NULL : "its cgroup and those above it";
	for (const struct room_check *limit = limits; limit < limits + ARRAY_SIZE(limits); limit++) {
		if (check(limit, subject->bytes_per_second, fit, why) < 0)
			return -ENOSPC;
		unknown = !unknown && isnan(limit->room) ? limit->name : unknown;
	}
	return unknown ? error_set(why, -ENODATA, "the room in %s cannot be seen from here", unknown) : 0;
}

int footprint_fit(const struct footprint *footprint, const struct tool_subject *subject, struct tool_fit *fit,
                  struct error *why)
{
	/* /var/tmp is the likelier to be on a disk. */
	int code = fit_in("/var/tmp", footprint, subject, fit, why);
	return code == -ENOSPC ? fit_in("/tmp", footprint, subject, fit, why) : code;
}
