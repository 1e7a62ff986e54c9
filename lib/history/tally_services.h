/* A tally of the services in a thinned stretch, where they have rows of their own. */
#pragma once

#include "lib/history/tally_reader.h"

int tally_thinned_services(struct tally_reader *tally, struct error *err);
