/* Successive readings of a JVM's hsperfdata file. Each starts with the format's magic number. */
#include "lib/base/units.h"
#include "lib/gauges/jvm_heap.h"
#include "tests/fuzz/fuzz.h"

static void take_reading(struct jvm_heap *heap, const uint8_t *data, size_t size)
{
	/* A block of its own, so that a read beyond it is caught. */
	SCOPED void *bytes = xmemdup(data, size);
	struct hsperf counters;
	if (hsperf_parse(bytes, size, &counters) < 0)
		return;
	jvm_heap_update(heap, &counters, GIB);
	int64_t resident = jvm_heap_resident(heap, GIB);
	assert(resident >= 0 && resident <= GIB);
	assert(!heap->has_floor || jvm_heap_floor(heap) >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jvm_heap heap = { 0 };
	for (const uint8_t *end = data + size, *next; data < end; data = next) {
		next = memmem(data + 1, (size_t)(end - data - 1), "\xca\xfe\xc0\xc0", 4);
		next = next ? next : end;
		take_reading(&heap, data, (size_t)(next - data));
	}
	return 0;
}
