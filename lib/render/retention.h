/* The lines of a diagnosis that say what holds the memory. Each prints nothing where that is not known. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void retention_print_finding(FILE *out, const json_t *finding);
/* What is lost in the whole heap, and how stale it is. */
void retention_print_heap(FILE *out, const json_t *diagnosis);
