#include "collectors/collector.h"

/* Each NAME is `const struct collector NAME_collector`. A collector may build on what those before it found.
 */
#define COLLECTORS(X) \
	X(host) \
	X(cgroup) \
	X(cgroup_load) \
	X(psi) \
	X(disk) \
	X(filesystem) \
	X(interface) \
	X(tcp) \
	X(process) \
	X(exits) \
	X(oom) \
	X(identity) \
	X(netns) \
	X(descriptors) \
	X(jvm) \
	X(pmc)

#define DECLARE(name) extern const struct collector name##_collector;
#define LIST(name) &name##_collector,
#define NAME(name) #name,

COLLECTORS(DECLARE)
const struct collector *const collectors[] = { COLLECTORS(LIST) NULL };
const char *const collector_names[] = { COLLECTORS(NAME) NULL };
