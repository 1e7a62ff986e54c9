/* The method that takes snapshots of who holds what. Within a window it takes those that fit; in a follow-up
 * it takes the one that is asked for, at the pace of the budget. */
#pragma once

#include "samplers/core/session.h"

/* The CPU time that the next snapshot will probably take. */
double holders_cost_s(const struct session *session);
/* The CPU time that the snapshot under way still needs. */
double holders_left_s(const struct session *session);
void holders_start(struct session *session, bool is_paced);
/* Drops the snapshot under way, if there is one. */
void holders_abandon(struct session *session);
