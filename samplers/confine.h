/* The limits under which a helper parses what strangers wrote. */
#pragma once

/* `duration_s` is how long it means to run. */
void confine(double duration_s);
