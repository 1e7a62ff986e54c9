/* A diagnosis in words. */
#pragma once

#include "lib/base/units.h"
#include "lib/model/diagnosis.h"
#include "lib/render/account.h"

/* What grows, how fast and where it is allocated; what the sampling cost; what to do next. If the process may
 * have gone, no command is given that could harm another with its PID. */
void diagnosis_tell(struct section *section, const struct diagnosis *diagnosis, bool may_have_gone);
/* The sentences that go with every suggestion of `memfloor sample`. */
extern const char diagnosis_sample_cost[];

/* "200 bytes", or "1.5 MiB". */
struct unit_text diagnosis_block_size(double bytes);

/* These are not yet safe for a terminal, and the caller frees them. */
/* The function, or else "module+0x1a2b". */
char *frame_name(const struct stack_frame *frame);
/* "/path/file:line", or else the module's path, or NULL. */
char *frame_place(const struct stack_frame *frame);
/* The name, with "(file:line)" or else "(module)". */
char *frame_text(const struct stack_frame *frame);
