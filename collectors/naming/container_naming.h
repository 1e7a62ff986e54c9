/* What cgroup paths and generated names say about containers. No I/O. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { CONTAINER_ID_DIGITS = 64, CONTAINER_SHORT_ID_DIGITS = 12, POD_UID_LENGTH = 36 };

struct container_place {
	char id[CONTAINER_ID_DIGITS + 1];
	char pod_uid[POD_UID_LENGTH + 1]; /* empty outside Kubernetes */
	uid_t owner;                      /* of a rootless engine, else 0 */
};

/* False if the cgroup is not a container's, nor within one. Of nested containers it takes the innermost. */
bool container_locate(const char *cgroup, struct container_place *place);

/* Each gives text for the caller to free, or NULL. */

/* NAMESPACE/WORKLOAD/CONTAINER, or outside Kubernetes the container, without generated suffixes. `container`
 * is NULL if its name is not known. */
char *container_service(const struct container_place *place, const char *container, const char *pod,
                        const char *space);
/* "template-" and the hash with which a Deployment marks the pods of one revision, or "revision-" and
 * that of an ECS task definition. Either name may be NULL. */
char *container_revision(const char *container, const char *pod);
