/* The findings of the native routes: their suspects, put into words and JSON. */
#pragma once

#include "samplers/judge/growth.h"
#include "samplers/reach/reach.h"
#include "samplers/runtimes/runtime.h"
#include "samplers/stacks/unwind.h"

#include <jansson.h>

/* Likeliest first. */
json_t *native_findings(const struct evidence *evidence, const struct growth *growth,
                        const struct stacks *stacks, struct reach *reach, const struct runtime *runtime);
