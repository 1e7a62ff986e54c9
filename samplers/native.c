#include "samplers/native.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/diagnosis.h"
#include "lib/render/json.h"
#include "samplers/finding.h"
#include "samplers/judge/blame.h"
#include "samplers/reach/explain.h"
#include "samplers/runtimes/ownership.h"
#include "samplers/stacks/symbols.h"

#include <math.h>

enum { GLIBC_OVERHEAD_BYTES = 8, TELLING_CALLERS = 2 };

static const char *const BASIS_NAMES[] = { "allocated", "first touched", "growth only" };

struct finding {
	const struct suspect *suspect;
	const struct pool *pool;
	double block_bytes; /* NaN if unknown */
	const char *type;
	json_t *stack;
};

static void say_what(struct buffer *out, const struct finding *finding, const struct evidence *evidence)
{
	const struct suspect *suspect = finding->suspect;
	enum region region = finding->pool->region;
	if (region == REGION_STACKS) {
		struct trend threads = trend_judge(&evidence->threads);
		buffer_puts(out, threads.shape == TREND_RISING ? "Threads pile up, and their stacks grow"
		                                               : "Thread stacks grow");
	} else if (suspect->is_one_block) {
		buffer_printf(out, "One block, now of %s, grows",
		              diagnosis_block_size(finding->block_bytes).text);
	} else if (isnan(finding->block_bytes)) {
		buffer_printf(out, "Pages%s%s grow", region == REGION_COUNT ? "" : " of ",
		              region == REGION_COUNT ? "" : region_name(region));
	} else {
		bool exact = suspect->basis == BASIS_ALLOCATED &&
		             suspect->smallest_bytes == suspect->largest_bytes;
		buffer_printf(out, "Blocks of %s%s", exact ? "" : "about ",
		              diagnosis_block_size(finding->block_bytes).text);
		if (finding->type)
			buffer_printf(out, " (%s)", finding->type);
		buffer_puts(out, " grow");
	}
	buffer_printf(out, " by %s/h", size_format(suspect->bytes_per_second * SECONDS_PER_HOUR).text);
}

static json_t *summarise(const struct finding *finding, const struct evidence *evidence)
{
	SCOPED_BUFFER text = { 0 };
	say_what(&text, finding, evidence);
	const json_t *frame = json_array_get(finding->stack, symbols_own_frame(finding->stack));
	if (frame) {
		SCOPED char *place = diagnosis_frame_text(frame);
		buffer_printf(&text, ", %s %s",
		              finding->suspect->basis == BASIS_ALLOCATED ? "allocated in"
		                                                         : "first touched by",
		              place);
	}
	return json_text(text.data);
}

static struct finding gather(const struct suspect *suspect, const struct evidence *evidence,
                             const struct growth *growth, const struct stacks *stacks)
{
	const struct pool *pool = &growth->items[suspect->pool];
	struct finding finding = { suspect, pool, NAN, suspect->type };
	if (suspect->basis == BASIS_ALLOCATED) {
		finding.block_bytes = round(suspect->mean_bytes);
	} else if (pool->of_blocks) {
		finding.block_bytes =
			round(pool->bytes_per_second / pool->blocks_per_second) - GLIBC_OVERHEAD_BYTES;
		finding.type = census_growing_type(&evidence->census, pool->first_class, pool->last_class,
		                                   pool->blocks_per_second * evidence->duration_s / 4);
	}
	finding.stack = suspect->basis == BASIS_GROWTH_ONLY
	                        ? json_array()
	                        : symbols_describe(stacks->modules, &stacks->items[suspect->stack]);
	return finding;
}

static json_t *describe(const struct finding *finding, const struct evidence *evidence)
{
	const struct suspect *suspect = finding->suspect;
	const struct pool *pool = finding->pool;
	double bytes_per_hour = suspect->bytes_per_second * SECONDS_PER_HOUR;
	double blocks_per_byte = pool->of_blocks ? pool->blocks_per_second / pool->bytes_per_second
	                         : pool->region == REGION_STACKS || suspect->is_one_block
	                                 ? NAN
	                                 : 1 / finding->block_bytes;
	json_t *out = finding_new(AREA_NATIVE, suspect->bytes_per_second);
	json_object_set_new(out, "summary", summarise(finding, evidence));
	finding_set_number(out, "blocks_per_hour", bytes_per_hour * blocks_per_byte);
	finding_set_number(out, "block_bytes", finding->block_bytes);
	json_object_set_new(out, "type", json_text(finding->type));
	json_object_set_new(out, "region",
	                    json_text(pool->region == REGION_COUNT ? NULL : region_name(pool->region)));
	finding_set_number(out, "samples", suspect->survivors);
	finding_set_stack(out, BASIS_NAMES[suspect->basis], finding->stack,
	                  symbols_own_frame(finding->stack));
	return out;
}

/* Stacks that differ only far from the allocation, as those of the main thread and a worker do, are one leak.
 */
static uint64_t identify(const void *context, uint32_t stack)
{
	const struct stacks *stacks = context;
	SCOPED_JSON *frames = symbols_describe(stacks->modules, &stacks->items[stack]);
	uint64_t hash = 0;
	for (size_t i = 0; i <= symbols_own_frame(frames) + TELLING_CALLERS && i < json_array_size(frames);
	     i++) {
		SCOPED char *text = diagnosis_frame_text(json_array_get(frames, i));
		hash = hash_text(hash, text);
	}
	return hash;
}

json_t *native_findings(const struct evidence *evidence, const struct growth *growth,
                        const struct stacks *stacks, struct reach *reach, const struct runtime *runtime)
{
	struct suspects suspects = blame_all(evidence, growth, identify, stacks);
	json_t *findings = json_array();
	for (size_t i = 0; i < suspects.count; i++) {
		struct finding finding = gather(&suspects.items[i], evidence, growth, stacks);
		enum caller caller = callers_trim(runtime, finding.stack);
		json_t *described = describe(&finding, evidence);
		explain_finding(described, reach, evidence, finding.suspect, finding.pool);
		ownership_assign(runtime, described, caller, finding.pool->in_malloc);
		json_array_append_new(findings, described);
	}
	free(suspects.items);
	return findings;
}
