/* The rises of one program of one service that turned out to be no leak. Its processes share them, and they
 * outlive those. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

#define MAX_PRECEDENTS 8

/* A rise of the floor. */
struct climb {
	float from, to;
	float hours;
	float age_hours; /* of the process at the onset; NAN if that is unknown */
	uint32_t build;  /* as in struct trend_options */
	uint8_t role;    /* likewise */
	int64_t onset_ms;
	bool has_matched; /* a precedent before, so it may now slow down as that one did */
};

/* A rise that proved harmless. */
struct precedent {
	struct climb climb;
	bool was_given_back; /* or else it levelled off */
	bool was_flagged;
	int64_t learned_ms; /* 0 if that was before the agent started */
};

/* Start from { 0 }. What is saved of it holds no time of any clock, so it is good across boots. */
struct baseline {
	struct precedent items[MAX_PRECEDENTS]; /* the most recently matched first */
	uint8_t count;
	bool changed; /* set by every change; the owner clears it after saving */
};

/* One that was known when `climb` began, is like it in size, pace and age, and that `climb` has not outgrown.
 * One of the same build is preferred. NULL if there is none, or no baseline. */
const struct precedent *baseline_find(const struct baseline *baseline, struct climb climb);
/* Unknown builds pass for the same. */
bool precedent_is_of_build(const struct precedent *precedent, uint32_t build);

void baseline_learn(struct baseline *baseline, struct precedent precedent);
/* Forgets that a rise from this floor levelled off, or with NAN that any did. */
void baseline_forget_plateau(struct baseline *baseline, float from);

void baseline_encode(const struct baseline *baseline, struct buffer *out);
/* On damaged or foreign bytes it returns -EBADMSG and leaves the baseline alone. */
int baseline_decode(struct baseline *baseline, const void *bytes, size_t length, struct error *err);
