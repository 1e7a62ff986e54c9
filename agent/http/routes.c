#include "agent/http/routes.h"

#include "agent/http/api.h"
#include "agent/http/metrics.h"
#include "agent/web/display.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/record_json.h"

#include <microhttpd.h>

/* A liveness probe restarts the agent on a 503, which repairs a lost mount. On a full disk or a store that is
 * refused, a restart would only end the detection. Anybody may ask, so no path or cause is given. */
static unsigned answer_health(const struct snapshot *snapshot, struct buffer *body)
{
	if (snapshot_is_stalled(snapshot)) {
		buffer_printf(body, "stalled: the last sample was %s ago\n",
		              duration_format(clock_awake_ms() - snapshot->awake_ms).text);
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	}
	if (snapshot->store_is_gone) {
		buffer_puts(body, "not recording: the store is gone\n");
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	}
	bool has_failure = snapshot->status->store->error;
	buffer_puts(body, has_failure ? "not recording, but detecting: the log says why\n" : "ok\n");
	return MHD_HTTP_OK;
}

static struct agent_status status_now(const struct snapshot *snapshot)
{
	struct agent_status status = *snapshot->status;
	status.age_seconds = (double)(clock_awake_ms() - snapshot->awake_ms) / SECOND_MS;
	status.stalled = snapshot_is_stalled(snapshot);
	return status;
}

static unsigned answer_status(const struct snapshot *snapshot, struct buffer *body)
{
	struct agent_status status = status_now(snapshot);
	SCOPED_JSON *json = json_of_members(agent_status_type(), &status);
	api_write(body, json);
	return MHD_HTTP_OK;
}

static unsigned answer_status_for_page(const struct snapshot *snapshot, struct buffer *body)
{
	struct agent_status status = status_now(snapshot);
	SCOPED_JSON *json = display_status(&status);
	api_write(body, json);
	return MHD_HTTP_OK;
}

static unsigned answer_metrics(const struct snapshot *snapshot, struct buffer *body)
{
	metrics_write(snapshot, body);
	return MHD_HTTP_OK;
}

static const struct route routes[] = {
	{ "/healthz", PLAIN_TEXT, PUBLIC_HEALTH, answer_health },
	{ "/status", JSON_TEXT, PUBLIC_ALL, answer_status },
	{ API_PREFIX "status", JSON_TEXT, PUBLIC_ALL, answer_status_for_page },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", PUBLIC_METRICS, answer_metrics },
};

const struct route *route_find(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (text_equal(routes[i].path, path))
			return &routes[i];
	return NULL;
}
