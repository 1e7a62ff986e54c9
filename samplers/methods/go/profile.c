#include "samplers/methods/go/profile.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "samplers/heaps/go/functions.h"
#include "samplers/target/memory.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

enum {
	HEAP_BUCKET = 1,
	FUTURE_CYCLES = 3,
	MAX_DEPTH = 1024,
	SITE_FRAMES = 8, /* stacks that differ only beyond these are one site */
	MAX_BUCKETS = 500000,
	MAX_SITES = 50000,
	BUCKETS_PER_CHECK = 256,
	MAX_CYCLE_WORDS = 4,
};
#define USUAL_BYTES_PER_SAMPLE (512.0 * KIB)

/* runtime.bucket. Its stack follows it, and then its record. */
struct bucket_head {
	uint64_t next_in_table, next, type, hash, object_bytes, depth;
};

/* The start of runtime.memRecordCycle. */
struct cycle {
	uint64_t allocations, frees;
};

/* runtime.memRecord */
struct record {
	struct cycle published, future[FUTURE_CYCLES];
};

struct go_bucket {
	uint64_t record_address, object_bytes;
	uint32_t site;
	struct record record;
};

static bool read_head(const struct target_process *target, uint64_t address, struct bucket_head *out)
{
	return memory_read(target, address, out, sizeof *out) == sizeof *out && out->type == HEAP_BUCKET &&
	       out->depth <= MAX_DEPTH && out->object_bytes > 0;
}

static bool is_bucket(const struct go_image *image, uint64_t address, struct bucket_head *head)
{
	uint64_t stack[SITE_FRAMES];
	if (!go_image_is_pointer(image, address) || !read_head(image->target, address, head))
		return false;
	size_t depth = MIN(head->depth, SITE_FRAMES);
	if (memory_read(image->target, address + sizeof *head, stack, depth * sizeof *stack) !=
	    depth * sizeof *stack)
		return false;
	for (size_t i = 0; i < depth; i++)
		if (stack[i] <= image->code.start || stack[i] > image->code.end)
			return false;
	return true;
}

/* Other records of the runtime can pass for one bucket, but not for a list of them. */
static bool points_to_bucket(const struct go_image *image, const uint64_t words[3], void *context)
{
	struct bucket_head head;
	return is_bucket(image, words[0], &head) && head.depth > 0 && head.hash &&
	       (!head.next || is_bucket(image, head.next, &head));
}

static bool is_usual_rate(const struct go_image *image, const uint64_t words[3], void *context)
{
	return words[0] == (uint64_t)USUAL_BYTES_PER_SAMPLE;
}

int go_profile_open(struct go_profile *profile, const struct go_image *image, struct error *err)
{
	struct wanted_symbol wanted[] = { { "runtime.mbuckets" }, { "runtime.MemProfileRate" } };
	int64_t rate = USUAL_BYTES_PER_SAMPLE;
	module_find_symbols(&image->module, SHT_SYMTAB, wanted, ARRAY_SIZE(wanted));
	profile->head_address = wanted[0].address;
	profile->knows_rate = wanted[1].address && memory_read(image->target, wanted[1].address, &rate,
	                                                       sizeof rate) == sizeof rate;
	profile->bytes_per_sample = (double)rate;
	if (profile->knows_rate && rate > 0)
		return 0;
	/* The linker turns the profile off in a program that has no way to print it. */
	if (!go_has_function(image, "runtime.MemProfile") &&
	    !go_has_function(image, "runtime.memProfileInternal"))
		return error_set(err, -ENODATA,
		                 "Go keeps none unless the program uses runtime/pprof, so the code that "
		                 "allocates is not known");
	if (rate <= 0)
		return error_set(err, -ENODATA,
		                 "it is turned off, by runtime.MemProfileRate or GODEBUG=memprofilerate=0");
	profile->knows_rate = go_image_search(image, image->plain_data, is_usual_rate, NULL) ||
	                      go_image_search(image, image->plain_bss, is_usual_rate, NULL);
	return 0;
}

static uint32_t site_of(struct go_profile *profile, const struct call_stack *stack)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < MIN(stack->depth, SITE_FRAMES); i++)
		hash = hash_word(hash, stack->addresses[i]);
	uint32_t *index = hash_table_at(&profile->by_stack, hash);
	if (*index == NO_INDEX) {
		*index = (uint32_t)profile->count;
		*ARRAY_PUSH(profile) = (struct go_site){ *stack };
	}
	return *index;
}

/* The list gains buckets at its head, and never loses one. */
static int add_new_buckets(struct go_profile *profile, const struct target_process *target, double deadline_s)
{
	uint64_t newest = 0;
	struct bucket_head head;
	if (memory_read(target, profile->head_address, &newest, sizeof newest) != sizeof newest)
		return -EFAULT;
	for (uint64_t address = newest; address && address != profile->newest_bucket; address = head.next) {
		if (!read_head(target, address, &head))
			return -EFAULT;
		if (profile->buckets.count >= MAX_BUCKETS || profile->count >= MAX_SITES)
			return -E2BIG;
		if (profile->buckets.count % BUCKETS_PER_CHECK == 0 && clock_thread_cpu_s() > deadline_s)
			return -ETIME;
		struct call_stack stack = { .depth = MIN(head.depth, MAX_FRAMES) };
		memory_read(target, address + sizeof head, stack.addresses, stack.depth * sizeof address);
		*ARRAY_PUSH(&profile->buckets) =
			(struct go_bucket){ address + sizeof head + head.depth * sizeof address,
			                    head.object_bytes, site_of(profile, &stack) };
	}
	profile->newest_bucket = newest;
	return 0;
}

/* The runtime publishes a collection's result only at the next one, which may be minutes away. Until then it
 * waits in one of three slots that take turns: one is empty, the next holds that result, and the third
 * what has been allocated since. Gives the second, or -1 if it cannot be told. */
static int find_judged_cycle(const struct go_profile *profile)
{
	bool used[FUTURE_CYCLES] = { false }, has_frees[FUTURE_CYCLES] = { false };
	for (size_t i = 0; i < profile->buckets.count; i++)
		for (int slot = 0; slot < FUTURE_CYCLES; slot++) {
			const struct cycle *cycle = &profile->buckets.items[i].record.future[slot];
			used[slot] |= cycle->allocations || cycle->frees;
			has_frees[slot] |= cycle->frees != 0;
		}
	for (int slot = 0; slot < FUTURE_CYCLES; slot++)
		if (used[slot] && !used[(slot + FUTURE_CYCLES - 1) % FUTURE_CYCLES] &&
		    (has_frees[slot] || used[(slot + 1) % FUTURE_CYCLES]))
			return slot;
	return -1;
}

/* Gives the allocations that collections have judged. */
static uint64_t count_bucket(struct go_amounts *amounts, const struct go_bucket *bucket, int judged_cycle,
                             double bytes_per_sample)
{
	const struct record *record = &bucket->record;
	uint64_t judged = record->published.allocations, frees = record->published.frees, all = judged;
	for (int slot = 0; slot < FUTURE_CYCLES; slot++) {
		all += record->future[slot].allocations;
		judged += slot == judged_cycle ? record->future[slot].allocations : 0;
		frees += slot == judged_cycle ? record->future[slot].frees : 0;
	}
	double chance = bytes_per_sample > 1 ? -expm1(-(double)bucket->object_bytes / bytes_per_sample) : 1;
	double weight = (double)bucket->object_bytes / chance, variance = weight * weight * (1 - chance);
	double live = (double)(judged - MIN(frees, judged));
	amounts->live += live * weight;
	amounts->freed += (double)frees * weight;
	amounts->allocated += (double)all * weight;
	amounts->live_variance += live * variance;
	amounts->turnover_variance += ((double)judged + (double)frees) * variance;
	amounts->live_samples += live;
	amounts->allocated_samples += (double)all;
	amounts->live_objects += live / chance;
	return judged;
}

/* Gives the bytes that are live. */
static double count_buckets(struct go_profile *profile)
{
	size_t now = profile->reading_count;
	int judged_cycle = find_judged_cycle(profile);
	double live = 0;
	profile->readings[now].collection = 0;
	for (size_t i = 0; i < profile->count; i++)
		profile->items[i].at[now] = (struct go_amounts){ 0 };
	for (size_t i = 0; i < profile->buckets.count; i++) {
		const struct go_bucket *bucket = &profile->buckets.items[i];
		profile->readings[now].collection +=
			count_bucket(&profile->items[bucket->site].at[now], bucket, judged_cycle,
		                     profile->bytes_per_sample);
	}
	for (size_t i = 0; i < profile->count; i++)
		live += profile->items[i].at[now].live;
	return live;
}

/* One that is in swap has not changed since it was last read. What was published stays put between
 * collections, so it can bear out the layout. */
static int read_record(struct go_bucket *bucket, const struct go_image *image)
{
	uint64_t words[(1 + FUTURE_CYCLES) * MAX_CYCLE_WORDS];
	size_t stride = image->version.cycle_bytes / GO_WORD, bytes = (1 + FUTURE_CYCLES) * stride * GO_WORD;
	if (memory_read(image->target, bucket->record_address, words, bytes) != bytes)
		return 0;
	for (size_t i = 0; i <= FUTURE_CYCLES; i++)
		*(i ? &bucket->record.future[i - 1] : &bucket->record.published) =
			(struct cycle){ words[i * stride], words[i * stride + 1] };
	return stride == MAX_CYCLE_WORDS && words[2] % bucket->object_bytes ? -EFAULT : 0;
}

static int read_buckets(struct go_profile *profile, const struct go_image *image, double cpu_limit_s)
{
	double deadline_s = clock_thread_cpu_s() + cpu_limit_s;
	if (!profile->head_address)
		profile->head_address = go_image_search(image, image->plain_bss, points_to_bucket, NULL);
	if (!profile->head_address)
		profile->head_address = go_image_search(image, image->bss, points_to_bucket, NULL);
	int code = profile->head_address ? add_new_buckets(profile, image->target, deadline_s) : 0;
	for (size_t i = 0; code == 0 && i < profile->buckets.count; i++)
		code = read_record(&profile->buckets.items[i], image);
	return code;
}

int go_profile_read(struct go_profile *profile, const struct go_image *image, double time_s,
                    double private_bytes, double cpu_limit_s, struct error *err)
{
	if (profile->reading_count == GO_MAX_READINGS)
		return 0;
	int code = read_buckets(profile, image, cpu_limit_s);
	if (code == -ETIME)
		return error_set(err, code,
		                 "it is too large to read within the budget; a longer duration or a larger "
		                 "budget would allow it");
	if (code < 0)
		return error_set(err, code,
		                 code == -E2BIG ? "it has too many stacks"
		                                : "part of it is in swap, or is not understood");
	/* A stripped program that changed the rate leaves only a bound: the heap fits in the process. */
	double live = count_buckets(profile);
	while (!profile->knows_rate && !profile->reading_count && profile->bytes_per_sample > 1 &&
	       live > private_bytes + 8 * profile->bytes_per_sample) {
		profile->bytes_per_sample /= 2;
		live = count_buckets(profile);
	}
	profile->readings[profile->reading_count++].time_s = time_s;
	return 0;
}

int go_profile_check_in_use(const struct go_profile *profile, struct error *err)
{
	for (const struct go_site *site = profile->items; site != profile->items + profile->count; site++)
		if (site->at[profile->reading_count - 1].allocated_samples > site->at->allocated_samples)
			return 0;
	return profile->knows_rate ? 0
	                           : error_set(err, -ENODATA,
	                                       "it sampled nothing, and seems to be turned off by "
	                                       "runtime.MemProfileRate or GODEBUG");
}

void go_profile_free(struct go_profile *profile)
{
	free(profile->items);
	free(profile->buckets.items);
	hash_table_free(&profile->by_stack);
}
