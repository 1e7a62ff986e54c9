/* The diagnosis, as `memfloor sample --json` prints it. */
#pragma once

#include "samplers/session.h"

#include <jansson.h>

json_t *report_diagnosis(struct session *session);
