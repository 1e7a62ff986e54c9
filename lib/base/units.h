/* Durations and sizes as people write them. Errors give the expected form and never repeat the text. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* 250ms, 1.5h, 3d2h, "20 minutes". Only 0 needs no unit. */
int duration_parse(const char *text, int64_t *out_ms, struct error *err);
/* 512MiB, "500 MB", 1.5G. KB, MB, GB and TB are powers of 1000; KiB, Ki and K and their kin, of 1024. */
int size_parse(const char *text, int64_t *out_bytes, struct error *err);
/* Decimal digits and nothing else, within [low, high]. */
int number_parse(const char *text, int64_t low, int64_t high, int64_t *out, struct error *err);
/* For a number from a file, which may be anything: NaN and what is negative give 0, and the rest is capped.
 */
int64_t seconds_to_ms(double seconds);

/* Returned by value, to be used within one expression: printf("%s", size_format(n).text). */
struct unit_text {
	char text[32];
};
/* Rounded for reading: "512 B", "1.5 MiB", "340 GiB". */
struct unit_text size_format(double bytes);
/* Rounded for reading, with at most two units: "250ms", "45s", "3h20m", "2d4h". */
struct unit_text duration_format(int64_t ms);
struct unit_text seconds_format(double seconds);
/* Whole, unless that would make it 0. */
struct unit_text count_format(double count);
/* In whole percent: "42%", "<1%", or "-" if it is no number. */
struct unit_text share_format(double share);
