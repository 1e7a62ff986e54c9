/* A cgroup's path, or the name of a pod or a container. */
#include "collectors/naming/container_naming.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED char *text = fuzz_text(data, size);
	struct container_place place;
	if (container_locate(text, &place))
		assert(strlen(place.id) == CONTAINER_ID_DIGITS && strstr(text, place.id));
	SCOPED char *plain = container_service(&place, text, NULL, NULL);
	assert(!*text || (*plain && strncmp(text, plain, strlen(plain)) == 0));
	free(container_service(&place, "etcd", text, "space"));
	free(container_revision(text, text));
	return 0;
}
