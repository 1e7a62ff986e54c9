/* V8 doubles its young generation in steps of up to 32 MiB, which would hide a leak or pass for one. So a
 * Node.js process is judged by its memory less those pages. */
#include "lib/base/clock.h"
#include "samplers/core/method.h"
#include "samplers/heaps/v8/chunks.h"

#include <math.h>

enum { MAX_READINGS = 60 };
static const double BUDGET_SHARE = 0.1;

struct young_generation {
	const struct target_process *target;
	double bytes;
};

static void count_chunk(void *context, const struct v8_chunk *chunk)
{
	struct young_generation *young = context;
	if (chunk->semispace != V8_NOT_YOUNG)
		young->bytes += (double)memory_backed_bytes(young->target, chunk->start, chunk->bytes);
}

static void node_step(struct session *session, double now_s)
{
	struct route_state *route = &session->routes[ROUTE_YOUNG_GENERATION];
	struct target_layout layout = { 0 };
	struct target_status status;
	double began_s = clock_thread_cpu_s();
	if (now_s < route->due_s || layout_read(&session->target, &layout) < 0)
		return;
	struct young_generation young = { &session->target };
	v8_chunks_visit(&session->target, &layout, count_chunk, &young);
	if (target_status(&session->target, &status) == 0)
		readings_add(&session->evidence.mature_bytes, now_s, status.private_bytes - young.bytes);
	layout_free(&layout);
	route->due_s =
		now_s + fmax(session->request.duration_s / MAX_READINGS,
	                     (clock_thread_cpu_s() - began_s) / (BUDGET_SHARE * session->request.budget));
}

const struct method young_generation_method = { .needs_window = true, .step = node_step };
