/* The whole recording in two rows: the host's used memory, and below it the events and the moment shown. */
#pragma once

#include "cli/screen/canvas.h"
#include "lib/model/incident.h"
#include "lib/store/catalog.h"

enum { TIMELINE_ROWS = 2 };

void timeline_draw(const struct catalog *catalog, const struct incident_list *incidents, size_t index,
                   struct canvas *canvas, int row);
