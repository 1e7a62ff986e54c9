/* Earlier versions stored sentences that were true only at the moment. These word them as today's. */
#pragma once

/* Each takes NULL for "". The caller frees the text. */
char *closed_reason_text(const char *reason);
char *ending_text(const char *ending);
