/* Lost blocks are often only the members of an object that was lost. This finds that object. */
#pragma once

#include "samplers/graph/snapshot.h"

/* The C++ type at the head of nearly all lost blocks in that row of the census, or NULL. */
const char *heads_common_type(struct heap_snapshot *snapshot, uint64_t key);
