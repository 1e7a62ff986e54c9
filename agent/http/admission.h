/* Whether a request to the network server is answered. */
#pragma once

#include "agent/http/access.h"
#include "agent/http/peer.h"

struct MHD_Connection;

enum admission {
	ADMITTED,
	ADMITTED_REDACTED,
	WANTS_TOKEN,
	WANTS_THIS_MACHINE,
	WANTS_GROUP,
	WANTS_GROUP_UNDER_HIDEPID,
	/* Undecided, until admission_finish() has looked up the client. */
	IF_IN_GROUP,
	UNLESS_HIDDEN,
};

/* The checks that do not block. `public_from` is the least value of http.public under which anybody may
 * have the path. */
enum admission admission_check(const struct access *access, bool is_loopback_only, const struct peer *peer,
                               struct MHD_Connection *connection, enum http_public public_from);
/* Decides what admission_check() has left open. It can be slow. */
enum admission admission_finish(enum admission admission, struct peer peer, const char *store_path,
                                const char *proc_root);
/* For a refusal, how to get access; otherwise NULL. The caller frees it. */
char *admission_advice(enum admission admission, const char *store_path);
