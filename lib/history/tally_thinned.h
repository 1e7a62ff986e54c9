/* A tally of a thinned stretch, which needs only each subject's first and last row, and its peak. */
#pragma once

#include "lib/history/tally_reader.h"

int tally_thinned(struct tally_reader *reader, struct error *err);
