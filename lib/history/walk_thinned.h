/* Takes a subject's kept samples to the bins, each with the floors and peaks since the one before. */
#pragma once

#include "lib/history/walk.h"

/* stretch_choose_processes() must have been called. */
int walk_thinned(struct walk *walk, sqlite3 *db, const struct stretch *stretch, struct error *err);
