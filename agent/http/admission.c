#include "agent/http/admission.h"

#include "agent/http/hidepid.h"
#include "agent/http/membership.h"
#include "lib/base/alloc.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A web page can point its own DNS name at 127.0.0.1 and then read what answers there. */
static bool names_this_machine(const char *host)
{
	if (!host || host[0] == '[')
		return true;
	SCOPED char *name = xstrndup(host, strcspn(host, ":"));
	struct in_addr numeric;
	return strcasecmp(name, "localhost") == 0 || inet_pton(AF_INET, name, &numeric) == 1;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* A browser cannot be told to send a bearer token, but it asks its user for a password. So the token also
 * counts as one, under any name, and the page's scripts never see it. */
static bool has_token(const struct access *access, struct MHD_Connection *connection)
{
	static const char bearer[] = "Bearer ";
	const char *credentials = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
	if (!credentials)
		return false;
	if (strncasecmp(credentials, bearer, strlen(bearer)) == 0) {
		const char *token = credentials + strlen(bearer);
		return access_accepts(access, token + strspn(token, " "));
	}
	char *password = NULL, *user = MHD_basic_auth_get_username_password(connection, &password);
	bool accepted = user && access_accepts(access, password);
	MHD_free(user);
	MHD_free(password);
	return accepted;
}

enum admission admission_check(const struct access *access, bool is_loopback_only, const struct peer *peer,
                               struct MHD_Connection *connection, enum http_public public_from)
{
	bool is_local =
		peer_is_on_loopback(peer) && names_this_machine(header(connection, MHD_HTTP_HEADER_HOST));
	if (has_token(access, connection))
		return ADMITTED;
	if (access->public >= public_from && (is_local || !is_loopback_only))
		return access->public == PUBLIC_ALL || public_from == PUBLIC_HEALTH ||
		                       peer_is_root_or_owner(peer)
		               ? ADMITTED
		               : UNLESS_HIDDEN;
	/* Loopback too: a proxy, or a pod on the host's network, comes from there, and perhaps as root. */
	if (access->token[0])
		return WANTS_TOKEN;
	if (!is_local)
		return WANTS_THIS_MACHINE;
	return peer_is_root_or_owner(peer) ? ADMITTED : IF_IN_GROUP;
}

static bool find_store_group(const char *store_path, gid_t *group)
{
	struct stat info;
	if (stat(store_path, &info) != 0 || info.st_uid != geteuid() || !(info.st_mode & S_IXGRP))
		return false;
	*group = info.st_gid;
	return true;
}

enum admission admission_finish(enum admission admission, struct peer peer, const char *store_path,
                                const char *proc_root)
{
	if (admission != IF_IN_GROUP && admission != UNLESS_HIDDEN)
		return admission;
	peer_search(&peer);
	gid_t group;
	if (peer_is_root_or_owner(&peer) ||
	    (find_store_group(store_path, &group) && peer_is_in_group(&peer, proc_root, group)))
		return ADMITTED;
	if (admission == IF_IN_GROUP)
		return WANTS_GROUP;
	/* Whoever makes the agent listen beyond loopback means other hosts to scrape it. */
	if (!peer_is_on_this_host(&peer))
		return ADMITTED;
	return hidepid_applies(&peer, proc_root) ? WANTS_GROUP_UNDER_HIDEPID : ADMITTED_REDACTED;
}

static char *advise_group(const char *cause, const char *store_path)
{
	gid_t group;
	/* Root's group would give far more than the store. */
	SCOPED char *remedy =
		find_store_group(store_path, &group) && group != 0
			? xasprintf("join the group (`memfloor`, if it was installed as a service) with "
	                            "`sudo usermod -aG %u USER` and log in again",
	                            group)
			: xstrdup("give the store's directory a group of yours that may read it");
	return xasprintf("%sonly root, the store's owner and the store's group may read this: use sudo, or "
	                 "%s, or set http.token_file and send its token",
	                 cause, remedy);
}

char *admission_advice(enum admission admission, const char *store_path)
{
	switch (admission) {
	case WANTS_TOKEN:
		return xstrdup("send the token of http.token_file as `Authorization: Bearer TOKEN`, or in a "
		               "browser as the password");
	case WANTS_THIS_MACHINE:
		return xstrdup(
			"ask from this machine (or through ssh -L), as localhost or by a numeric address; "
			"or set http.token_file");
	case WANTS_GROUP:
		return advise_group("", store_path);
	case WANTS_GROUP_UNDER_HIDEPID:
		return advise_group("/proc hides other users' processes (hidepid), so ", store_path);
	default:
		return NULL;
	}
}
