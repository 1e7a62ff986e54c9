/* Keeps the agent running when the host runs out of memory. Each does nothing without the privilege. */
#pragma once

#include <stdbool.h>

/* Pages stay resident once they have been used. */
void protection_lock_memory(void);
bool protection_has_locked_memory(void);
/* Makes it the OOM killer's last choice, which a leak in the agent itself would still reach. */
bool protection_lower_oom_score(void);
