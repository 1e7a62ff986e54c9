/* Puts what a session has gathered into a diagnosis. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/core/session.h"

struct diagnosis *report_diagnosis(struct session *session);

/* The parts that a heap profile has too. */
const char *report_allocator(const struct session *session);
/* In a managed process, the native routes are missed only if they matter. */
struct missing_route_list report_missing(const struct session *session, bool native_matters);
void report_add_missing(struct missing_route_list *missing, const char *route, const char *reason);
struct sampling_cost *report_cost(struct session *session);
/* The part of it that the governor knows. */
struct sampling_cost *report_governed_cost(const struct governor *governor);
