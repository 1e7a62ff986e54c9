/* Stores of format 1 hold sentences such as "levelled off 13s ago", which were true only when written. These
 * reword them for a closed incident. */
#pragma once

/* Each takes NULL for "". The caller frees the text. */
char *closed_reason_text(const char *reason);
char *ending_text(const char *ending);
