#include "samplers/methods/go/goroutines.h"

#include "samplers/heaps/go/functions.h"
#include "samplers/target/memory.h"

#include <sys/param.h>

/* runtime.g starts with the bounds of its stack. Much later come the go statement, a pointer, and the
 * function. */
enum { STACK_LOW, STACK_HIGH, STATEMENT_BEFORE_ENTRY = 2, FIRST_ENTRY_WORD = 20, GOROUTINE_WORDS = 48 };
enum {
	MAX_GOROUTINES = 1 << 28,
	LEAST_STACK_BYTES = 2048,
	MAX_STACK_BYTES = 1 << 30,
	MIN_RISE = 40,
	MAX_EXAMPLES = 256
};

static bool read_goroutine(const struct go_image *image, uint64_t slot, uint64_t words[GOROUTINE_WORDS])
{
	uint64_t address = 0;
	memory_read(image->target, slot, &address, sizeof address);
	return address &&
	       memory_read(image->target, address, words, GOROUTINE_WORDS * sizeof *words) ==
	               GOROUTINE_WORDS * sizeof *words &&
	       words[STACK_HIGH] - words[STACK_LOW] - 1 < MAX_STACK_BYTES;
}

/* The first goroutine runs runtime.main, which tells both the list and this version's layout. */
static bool is_the_list(const struct go_image *image, const uint64_t slice[3], void *context)
{
	struct goroutines *goroutines = context;
	uint64_t words[GOROUTINE_WORDS];
	if (!slice[1] || slice[1] > slice[2] || slice[2] > MAX_GOROUTINES ||
	    !go_image_is_pointer(image, slice[0]) || !read_goroutine(image, slice[0], words))
		return false;
	for (goroutines->entry_word = FIRST_ENTRY_WORD; goroutines->entry_word < GOROUTINE_WORDS;
	     goroutines->entry_word++)
		if (go_is_entry_of(image, words[goroutines->entry_word], "runtime.main"))
			return true;
	return false;
}

void goroutines_find(struct goroutines *goroutines, const struct go_image *image)
{
	goroutines->list_address = go_image_search(image, image->bss, is_the_list, goroutines);
}

static bool read_list(const struct goroutines *goroutines, const struct go_image *image, struct go_slice *out)
{
	return goroutines->list_address &&
	       memory_read(image->target, goroutines->list_address, out, sizeof *out) == sizeof *out &&
	       out->count <= MAX_GOROUTINES;
}

void goroutines_count(struct goroutines *goroutines, const struct go_image *image, double time_s)
{
	struct go_slice list;
	if (read_list(goroutines, image, &list))
		readings_add(&goroutines->counts, time_s, (double)list.count);
}

/* Of the newest. Records that were reused may belong to anyone, so a third must agree. */
static void examine(const struct goroutines *goroutines, const struct go_image *image, size_t wanted,
                    struct goroutine_growth *growth)
{
	struct go_slice list;
	uint64_t words[GOROUTINE_WORDS], statements[MAX_EXAMPLES];
	size_t count = 0, most = 0;
	if (!read_list(goroutines, image, &list))
		return;
	for (size_t i = list.count - MIN(wanted, list.count); i < list.count; i++) {
		if (!read_goroutine(image, list.items + i * sizeof *words, words))
			continue;
		statements[count++] = words[goroutines->entry_word - STATEMENT_BEFORE_ENTRY];
		growth->stack_bytes +=
			((double)(words[STACK_HIGH] - words[STACK_LOW]) - growth->stack_bytes) /
			(double)count;
	}
	for (size_t i = 0; i < count; i++) {
		size_t same = 0;
		for (size_t other = 0; other < count; other++)
			same += statements[other] == statements[i];
		if (same > most && 3 * same > count) {
			most = same;
			growth->started_at = statements[i];
		}
	}
}

struct goroutine_growth goroutines_judge(const struct goroutines *goroutines, const struct go_image *image)
{
	double rate = rise_steady_rate(&goroutines->counts, MIN_RISE);
	struct goroutine_growth growth = { 0, LEAST_STACK_BYTES };
	if (rate <= 0)
		return growth;
	growth.per_second = rate;
	examine(goroutines, image, (size_t)MIN(rise_judge(&goroutines->counts).amount, MAX_EXAMPLES),
	        &growth);
	return growth;
}
