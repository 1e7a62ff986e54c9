/* What to run next: another sample where that could do better, or the runtime's own tool. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/core/session.h"

/* Sets the diagnosis's members that start with `next_`, from its findings and the room that the process has.
 */
void advice_add(struct diagnosis *diagnosis, const struct session *session);
