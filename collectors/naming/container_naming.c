#include "collectors/naming/container_naming.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
/* Kubernetes spells random suffixes in the first, and the digits of a hash in the second. */
#define POD_RANDOM "bcdfghjklmnpqrstvwxz2456789"
#define POD_HASH "456789bcdf"

enum {
	STATIC_POD_UID_LENGTH = 32,
	LONGEST_POD_NAME = 63,
	RANDOM_LENGTH = 5,
	SHORTEST_HASH = 6,
	LONGEST_HASH = 10,
	SWARM_TASK_LENGTH = 25,
	SHORTEST_GENERATED_HEX = 16,
	ECS_RANDOM_LENGTH = 20,
};

/* ID under the cgroupfs driver; ENGINE-ID.scope or SLICE:ENGINE:ID under systemd's. */
static void take_container(const char *part, struct container_place *place)
{
	size_t end = strlen(part) - (text_ends_with(part, ".scope") ? strlen(".scope") : 0);
	if (end < CONTAINER_ID_DIGITS || strstr(part, "conmon-"))
		return;
	const char *id = part + end - CONTAINER_ID_DIGITS;
	if (strspn(id, HEX) == CONTAINER_ID_DIGITS && (id == part || id[-1] == '-' || id[-1] == ':'))
		memcpy(place->id, id, CONTAINER_ID_DIGITS);
}

/* podUID, or kubepods-QOS-podUID.slice with underscores for the UID's dashes. */
static void take_pod(const char *part, struct container_place *place)
{
	for (const char *at = part; (at = strstr(at, "pod")); at++) {
		const char *uid = at + strlen("pod");
		size_t length = strspn(uid, HEX "-_");
		if (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH)
			continue;
		for (size_t i = 0; i < length; i++)
			place->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
		place->pod_uid[length] = '\0';
	}
}

bool container_locate(const char *cgroup, struct container_place *place)
{
	*place = (struct container_place){ 0 };
	if (!cgroup || strlen(cgroup) < CONTAINER_ID_DIGITS)
		return false;
	SCOPED char *path = xstrdup(cgroup);
	char *rest = path;
	for (const char *part; (part = strsep(&rest, "/"));) {
		take_container(part, place);
		take_pod(part, place);
	}
	const char *user = text_after(cgroup, "/user.slice/user-");
	int64_t owner = user ? scan_number(&user) : 0;
	place->owner = owner > 0 ? (uid_t)owner : 0;
	return place->id[0];
}

/* Cuts off a last part that is spelled in `alphabet`, and gives it. NULL if the name does not end so. */
static const char *cut(char *name, char separator, const char *alphabet, size_t shortest, size_t longest)
{
	char *last = strrchr(name, separator);
	size_t length = last && last > name ? strlen(last + 1) : 0;
	if (!length || length < shortest || length > longest || strspn(last + 1, alphabet) < length)
		return NULL;
	*last = '\0';
	return last + 1;
}

/* Leaves the name of the Deployment, DaemonSet, StatefulSet, Job or CronJob. Gives a Deployment's hash. */
static const char *cut_to_workload(char *pod)
{
	size_t shortest_hash = SHORTEST_HASH;
	bool is_generated = cut(pod, '-', POD_RANDOM, RANDOM_LENGTH, RANDOM_LENGTH);
	char *tail = strlen(pod) == LONGEST_POD_NAME ? pod + LONGEST_POD_NAME - RANDOM_LENGTH : NULL;
	/* A long name is cut short to make room for the random part, which then follows no dash. */
	if (tail && strspn(tail, POD_RANDOM) == RANDOM_LENGTH) {
		*tail = '\0';
		is_generated = true;
		shortest_hash = 1;
	}
	const char *hash = is_generated ? cut(pod, '-', POD_HASH, shortest_hash, LONGEST_HASH) : NULL;
	/* A CronJob's minute since the epoch, or a StatefulSet's ordinal. */
	if (!hash)
		cut(pod, '-', DIGITS, is_generated ? 8 : 1, LONGEST_HASH);
	return hash;
}

/* ECS makes ecs-FAMILY-REVISION-NAME-HEX. A family and a name may have numbers between dashes too, and
 * nothing tells those from the revision, so all move to `revision`. Gives whether it is such a name. */
static bool cut_ecs_name(char *name, struct buffer *revision)
{
	SCOPED char *copy = xstrdup(name);
	if (!text_after(copy, "ecs-") || !cut(copy, '-', HEX, ECS_RANDOM_LENGTH, ECS_RANDOM_LENGTH) ||
	    !text_after(copy, "ecs-"))
		return false;
	char *rest = copy + strlen("ecs-");
	SCOPED_BUFFER kept = { 0 };
	buffer_printf(&kept, "ecs-%s", strsep(&rest, "-"));
	for (const char *part; (part = strsep(&rest, "-"));)
		buffer_printf(rest && *part && !part[strspn(part, DIGITS)] ? revision : &kept, "-%s", part);
	memcpy(name, kept.data, kept.length + 1);
	return true;
}

/* Swarm makes NAME.SLOT.TASK, Nomad NAME-UUID, and others NAME-HEX. */
static void cut_to_container(char *name)
{
	static const char task[] = DIGITS "abcdefghijklmnopqrstuvwxyz";
	SCOPED_BUFFER revision = { 0 };
	if (cut_ecs_name(name, &revision))
		return;
	size_t length = strlen(name);
	char *uuid = length > POD_UID_LENGTH + 1 ? name + length - POD_UID_LENGTH - 1 : NULL;
	if (cut(name, '.', task, SWARM_TASK_LENGTH, SWARM_TASK_LENGTH))
		cut(name, '.', task, 1, SWARM_TASK_LENGTH);
	else if (uuid && *uuid == '-' && !uuid[strspn(uuid, HEX "-")])
		*uuid = '\0';
	else
		cut(name, '-', HEX, SHORTEST_GENERATED_HEX, CONTAINER_ID_DIGITS);
}

char *container_service(const struct container_place *place, const char *container, const char *pod,
                        const char *space)
{
	if (!pod) {
		char *name = container ? xstrdup(container) : NULL;
		if (name)
			cut_to_container(name);
		return name;
	}
	SCOPED char *workload = xstrdup(pod);
	/* A static pod's name ends in the node's. Those of the control plane start with the container's. */
	const char *node = container ? text_after(pod, container) : NULL;
	if (strlen(place->pod_uid) == STATIC_POD_UID_LENGTH && node && *node == '-')
		workload[node - pod] = '\0';
	else
		cut_to_workload(workload);
	return xasprintf("%s/%s%s%s", space, workload, container ? "/" : "", container ? container : "");
}

char *container_revision(const char *container, const char *pod)
{
	SCOPED char *name = xstrdup(text_or(pod, text_or(container, "")));
	if (!pod) {
		SCOPED_BUFFER numbers = { 0 };
		return cut_ecs_name(name, &numbers) && numbers.length ? xasprintf("revision%s", numbers.data)
		                                                      : NULL;
	}
	const char *hash = cut_to_workload(name);
	return hash ? xasprintf("template-%s", hash) : NULL;
}
