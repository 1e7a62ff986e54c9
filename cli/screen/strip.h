/* The whole recording in two rows: the host's used memory, and below it the events and the moment shown. */
#pragma once

#include "cli/screen/canvas.h"
#include "lib/render/json.h"
#include "lib/store/catalog.h"

enum { STRIP_ROWS = 2 };

void strip_draw(const struct catalog *catalog, const json_t *incidents, size_t index, struct canvas *canvas,
                int row);
