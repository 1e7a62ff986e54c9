/* The host in a few lines: memory, paging, CPU and pressure, disks, network and hardware counters. */
#pragma once

#include "cli/screen/canvas.h"
#include "cli/screen/scene.h"

/* Gives the row after its last. */
int header_draw(const struct scene *scene, struct canvas *canvas, int row);
