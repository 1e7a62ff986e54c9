/* The text in growing blocks. It is the target's own data, so only a person may ask for it. */
#pragma once

#include "samplers/reach/reach.h"

#include <jansson.h>

/* [{text, share}]: the printable strings that most of the blocks hold, with "#" for each run of digits. */
json_t *contents_strings(const struct reach *reach, const uint32_t *nodes, size_t count);
