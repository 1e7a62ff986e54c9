/* The tree of `memfloor memory`, as a table. */
#pragma once

#include "lib/model/ram.h"

#include <stdio.h>

/* Unless `lists_all`, the parts that are small and have changed little are summed up in one row. */
void memory_tree_print(FILE *out, const struct memory_tree *tree, bool lists_all);
