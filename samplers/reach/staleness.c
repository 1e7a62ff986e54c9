#include "samplers/reach/staleness.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/render/json.h"
#include "samplers/timing.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>

static const double MAX_WAIT_S = 10; /* well within the time that the helper has to answer */
static const char CLEAR_ANONYMOUS = '2';

/* A block of this size may have a mapping of its own. */
enum { LARGE_BYTES = 128 << 10 };

static bool is_growing(enum region region, const json_t *finding)
{
	return text_equal(region_name(region), json_text_at(finding, "region", NULL)) ||
	       (region == REGION_ANONYMOUS && json_number_at(finding, "block_bytes") >= LARGE_BYTES);
}

static int clear_and_wait(const struct session *session, struct region_sizes *sizes, struct error *why)
{
	const struct route_state *regions = &session->routes[ROUTE_REGIONS];
	if (regions->code < 0)
		return error_set(why, regions->code, "%s", regions->why.message);
	if (session->ending != ENDING_COMPLETE)
		return error_set(why, -EINTR, "the sample ended early");
	SCOPED_FD fd = openat(session->target.thread_fd, "clear_refs", O_WRONLY | O_CLOEXEC);
	int code = fd < 0 ? -errno : file_write_all(fd, &CLEAR_ANONYMOUS, 1);
	if (code < 0)
		return error_system(why, code, "clearing the referenced bits");
	double began_s = monotonic_s();
	pause_for(fmin(session->request.duration_s, MAX_WAIT_S));
	code = regions_measure(&session->target, sizes);
	sizes->time_s = monotonic_s() - began_s;
	return code < 0 ? error_system(why, code, "measuring the mappings") : 0;
}

json_t *staleness_measure(const struct session *session, const json_t *finding)
{
	struct region_sizes sizes = { 0 };
	struct error why;
	const char *region = json_text_at(finding, "region", NULL);
	if (!region || text_equal(region, region_name(REGION_SHARED)))
		return json_pack("{ss}", "reason", "no region of private memory is known to grow");
	if (clear_and_wait(session, &sizes, &why) < 0)
		return json_pack("{so}", "reason", json_text(why.message));
	double resident = 0, touched = 0;
	for (enum region i = 0; i < REGION_COUNT; i++) {
		resident += is_growing(i, finding) ? sizes.resident_bytes[i] : 0;
		touched += is_growing(i, finding) ? sizes.referenced_bytes[i] : 0;
	}
	return json_pack("{ss so sI sI}", "region", region, "seconds",
	                 json_seconds(milliseconds(sizes.time_s)), "resident_bytes", (json_int_t)resident,
	                 "untouched_bytes", (json_int_t)fmax(resident - touched, 0));
}
