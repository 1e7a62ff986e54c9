/* What a forced collection with a class histogram costs a JVM, and whether it is safe. */
#pragma once

#include "samplers/core/session.h"

/* It errs high. */
double collection_pause_s(const struct session *session);
/* A negative errno, with the reason, if none may be forced. */
int collection_check(const struct session *session, struct error *why);
