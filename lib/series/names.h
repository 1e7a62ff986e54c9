/* What a column's name says about it. */
#pragma once

#include "lib/series/series.h"

/* "heapUsed (MiB)" is "heap used mib". The caller frees it. */
char *name_words(const char *name);
/* Whether any of the words is in the vocabulary. Both are separated by single spaces. */
bool words_any(const char *words, const char *vocabulary);
/* Whether there are words, and all are in the vocabulary. */
bool words_all(const char *words, const char *vocabulary);
/* The same but for case, spaces and punctuation. */
bool names_alike(const char *a, const char *b);

struct value_unit name_value_unit(const char *name);
double name_time_unit_ms(const char *name);

#define TIME_WORDS "time timestamp datetime date ts epoch elapsed etime etimes uptime"
#define PROCESS_NAME_WORDS "name comm command cmd args process program"
