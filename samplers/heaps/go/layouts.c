#include "samplers/heaps/go/layouts.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <errno.h>
#include <string.h>

// clang-format off
#define TABLES_1_18 { 0xfffffff0, 280, 304, 40, 20, 12, 16 }
#define TABLES_1_20 { 0xfffffff1, 296, 320, 44, 16, 4, 8 }
#define TABLES_1_27 { 0xfffffff1, 296, 344, 44, 16, 4, 8 }
#define SPAN_1_19 { GO_BITMAP_ARENA_PAIRS, 2097152, 56, 72, 98, 104 }
#define SPAN_1_20 { GO_BITMAP_ARENA_BITS, 1064960, 56, 72, 98, 104 }
#define SPAN_1_21 { GO_BITMAP_ARENA_BITS, 1064960, 56, 72, 106, 112 }
#define SPAN_1_22 { GO_BITMAP_HEADERS, 0, 50, 64, 98, 104, 152 }

static const struct go_layout LAYOUTS[] = {
	/*    tables       span       goroutine         timer         channel, cycle, Swiss, inline marks */
	{ 18, TABLES_1_18, .cycle_bytes = 32 },
	{ 19, TABLES_1_18, SPAN_1_19, { 112, 144, 40 }, { 8, 16, 0 },   32, 32 },
	{ 20, TABLES_1_20, SPAN_1_20, { 112, 144, 40 }, { 8, 16, 0 },   32, 32 },
	{ 21, TABLES_1_20, SPAN_1_21, { 112, 144, 40 }, { 8, 16, 0 },   32, 32 },
	{ 22, TABLES_1_20, SPAN_1_22, { 112, 144, 32 }, { 8, 16, 0 },   32, 32 },
	{ 23, TABLES_1_20, SPAN_1_22, { 112, 152, 32 }, { 16, 24, 64 }, 40, 32 },
	{ 24, TABLES_1_20, SPAN_1_22, { 112, 152, 32 }, { 16, 24, 64 }, 40, 32, true },
	{ 25, TABLES_1_20, SPAN_1_22, { 104, 144, 32 }, { 16, 32, 72 }, 40, 32, true },
	{ 26, TABLES_1_20, SPAN_1_22, { 104, 144, 32 }, { 16, 32, 72 }, 40, 32, true, true },
	{ 27, TABLES_1_27, SPAN_1_22, { 104, 144, 32 }, { 16, 32, 72 }, 40, 16, true, true },
};
// clang-format on

static bool is_on(const char *version, const char *experiment, bool by_default)
{
	const char *list = strstr(version, "X:");
	SCOPED char *off = xasprintf("no%s", experiment);
	if (!list)
		return by_default;
	return text_lists(list + 2, ',', ' ', experiment) ||
	       (by_default && !text_lists(list + 2, ',', ' ', off));
}

int go_layout_find(struct go_layout *layout, const char *version, struct error *err)
{
	const char *number = strstr(version, "go1.");
	unsigned long minor = number ? strtoul(number + strlen("go1."), NULL, 10) : 0;
	for (size_t i = 0; i < ARRAY_SIZE(LAYOUTS); i++) {
		if (LAYOUTS[i].minor != minor)
			continue;
		*layout = LAYOUTS[i];
		layout->has_swiss_maps = is_on(version, "swissmap", layout->has_swiss_maps);
		layout->has_inline_marks = is_on(version, "greenteagc", layout->has_inline_marks);
		if (!is_on(version, "allocheaders", true))
			layout->span.bitmap = GO_BITMAP_UNKNOWN;
		return 0;
	}
	return minor ? error_set(err, -ENOTSUP, "the layouts of Go 1.%lu are not known", minor)
	             : error_set(err, -ENOTSUP, "it is older than Go 1.18, or hides its version");
}
