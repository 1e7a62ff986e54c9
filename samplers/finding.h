/* One finding of the diagnosis. Whatever route makes it, it has every key. */
#pragma once

#include "lib/base/units.h"

#include <jansson.h>
#include <stdbool.h>

enum { SECONDS_PER_HOUR = 3600 };

/* Whose memory it is. The heap is that of a managed runtime. */
enum area { AREA_UNKNOWN, AREA_NATIVE, AREA_HEAP, AREA_METASPACE, AREA_GOROUTINES };

json_t *finding_new(enum area area, double bytes_per_second);
enum area finding_area(const json_t *finding);
void finding_set_area(json_t *finding, enum area area);
/* Whether a managed runtime allocated it, in its heap or outside. */
bool finding_is_the_runtimes(const json_t *finding);
/* Rounded, or null unless it is finite. */
void finding_set_number(json_t *finding, const char *key, double number);
/* Takes over the stack. An empty one makes the basis "growth only". */
void finding_set_stack(json_t *finding, const char *basis, json_t *stack, size_t own_frame);
bool finding_has_stack(const json_t *finding);
PRINTF_LIKE(2) void finding_summarise(json_t *finding, const char *format, ...);
/* In bytes per hour. */
double finding_rate(const json_t *finding);
struct unit_text finding_rate_text(const json_t *finding);
