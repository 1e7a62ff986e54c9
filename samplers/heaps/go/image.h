/* The tables by which the Go runtime describes its own program. Stripping leaves them in place, so no symbols
 * and no debug information are needed. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/heaps/go/layouts.h"
#include "samplers/target/modules.h"

enum { GO_WORD = 8 };

struct go_range {
	uint64_t start, end;
};

struct go_slice {
	uint64_t items, count, capacity;
};

struct go_image {
	const struct target_process *target;
	const struct target_layout *layout;
	struct module module; /* a copy that owns nothing */
	struct go_layout version;
	struct go_constants *constants; /* a cache */
	uint64_t module_data;
	uint64_t names, name_bytes, units, files, programs, functions, index, index_count, function_data;
	uint64_t text, instruction_bytes, types;
	struct go_range code, data, bss;
	struct go_range plain_data, plain_bss; /* these hold no pointers into the Go heap */
};

static inline bool go_range_holds(struct go_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* On failure there is nothing to close. */
int go_image_open(struct go_image *image, const struct target_process *target,
                  const struct target_layout *layout, const struct module *module, struct error *err);
void go_image_close(struct go_image *image);

/* For what never changes, in the program's file or elsewhere. */
bool go_image_read(const struct go_image *image, uint64_t address, void *out, size_t length);
/* The first word of a range for which `is_wanted` holds, or 0. It is given that word and the next two. */
uint64_t go_image_search(const struct go_image *image, struct go_range range,
                         bool (*is_wanted)(const struct go_image *image, const uint64_t words[3],
                                           void *context),
                         void *context);
/* Whether a word could point to something that the runtime allocated. */
bool go_image_is_pointer(const struct go_image *image, uint64_t word);
