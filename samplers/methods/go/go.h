/* The heap profile of a Go program, which gives the stacks that allocate with no probes. */
#pragma once

#include "samplers/core/session.h"
#include "samplers/methods/go/profile.h"

struct go {
	struct go_image image;
	struct go_profile profile;
	double spent_s;
};

/* Whether the profile was read all through the window. */
bool go_sees_heap(const struct session *session);
/* Appends to the findings. Gives a remark on what could not be judged, or NULL. */
const char *go_add_findings(const struct session *session, struct finding_list *findings);
/* Adds the allocating stack to a holder that a trace found. Call it after the traces' findings were added. */
void go_join_findings(const struct session *session, struct finding_list *findings);
