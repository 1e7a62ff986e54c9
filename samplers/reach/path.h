/* The way from a root to its blocks, with each list and tree as one step. */
#pragma once

#include "samplers/reach/reach.h"

#include <jansson.h>

/* The steps, as strings, that lead to most of these held blocks. */
json_t *path_describe(const struct reach *reach, const uint32_t *nodes, size_t count);
