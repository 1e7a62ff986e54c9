/* A small, sound JVM under G1 in this process's own memory, with one object of most kinds that are read. */
#pragma once

#include "samplers/heaps/hotspot/hotspot.h"
#include "samplers/trace/trace.h"

/* ASan leaves these addresses free. The JVM's own structures come first, then an old region and two young. */
#define JVM_BASE UINT64_C(0x200000000000)
enum { REGION_BYTES = 1 << 18, JVM_BYTES = 4 * REGION_BYTES, MADE_ORDERS = 3000 };

struct made_jvm {
	struct hotspot_layout layout;
	uint64_t native_end, old_end, young_end;
	uint64_t old_region;    /* G1's record of it */
	uint32_t *orders_field; /* a static field, whose array and orders are all the young objects */
	uint32_t *collections;  /* all, then full ones */
	uint64_t objects[256];
	size_t object_count;
};

/* Each call starts afresh. */
const struct made_jvm *jvm_make(void);
/* Ready to run. The caller closes its heap. */
struct trace jvm_trace(const struct made_jvm *jvm);
