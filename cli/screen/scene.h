/* One sample, with the one before it for rates. It holds no file open. */
#pragma once

#include "lib/model/sample.h"
#include "lib/store/catalog.h"

/* Start from { 0 }. */
struct scene {
	struct sample now;
	struct sample before;       /* empty at the start of the recording and after a gap */
	struct process_list listed; /* those of `now`, and those of `before` that have exited since */
	double seconds;             /* between them, or 0 */
};

/* False, and an empty scene, if the sample cannot be read. */
bool scene_load(struct scene *scene, const struct store *store, const struct catalog *catalog, size_t index);
void scene_free(struct scene *scene);

/* The same process in another sample, or NULL. */
const struct process *scene_counterpart(const struct sample *sample, const struct process *process);
/* A gauge or a rate, as figure_of() gives it. */
double scene_host_figure(const struct scene *scene, enum host_field field);
double scene_device_figure(const struct scene *scene, const struct device *device, enum device_field field);
/* What devices of one kind are ranked by: how busy a disk is, the traffic, or how full a file system is. */
double scene_device_load(const struct scene *scene, const struct device *device);
/* A gauge or a rate. The process is of `now`, or else of `before` and has exited. */
double scene_process_figure(const struct scene *scene, const struct process *process, enum process_field id);
/* What it reads and writes in a second. */
double scene_process_io(const struct scene *scene, const struct process *process);
/* It lived between two samples, and is in this one alone. */
bool scene_is_brief(const struct process *process);
