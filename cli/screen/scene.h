/* One sample, with the one before it for rates. It holds no file open. */
#pragma once

#include "lib/model/sample.h"
#include "lib/store/catalog.h"

/* Start from { 0 }. */
struct scene {
	struct sample now;
	struct sample before; /* empty at the start of the recording and after a gap */
	double seconds;       /* between them, or 0 */
};

/* False, and an empty scene, if the sample cannot be read. */
bool scene_load(struct scene *scene, const struct store *store, const struct catalog *catalog, size_t index);
void scene_free(struct scene *scene);

/* The same process in another sample, or NULL. */
const struct process *scene_counterpart(const struct sample *sample, const struct process *process);
/* A gauge or a rate, as figure_of() gives it. */
double scene_host_figure(const struct scene *scene, enum host_field field);
