#include "lib/gauges/hsperf.h"

#include "lib/base/alloc.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <errno.h>
#include <string.h>

/* Above any real size or count, and low enough that sums cannot overflow. */
#define MAX_NUMBER (INT64_C(1) << 52)

struct prologue {
	uint8_t magic[4];
	uint8_t is_little_endian, major_version, minor_version, is_ready;
	uint32_t used, overflow;
	uint32_t modified[2];
	uint32_t first_entry, entry_count;
};

/* Offsets count from the start of the entry. */
struct hsperf_entry {
	uint32_t length, name_offset, vector_length;
	uint8_t type, flags, units, variability;
	uint32_t data_offset;
};

struct parse {
	struct hsperf *out;
	int64_t survivors[2];
	int64_t entered[HSPERF_COLLECTORS], left[HSPERF_COLLECTORS];
};

static const struct {
	const char *name; /* after "sun.gc." */
	size_t offset;
} numbers[] = {
	{ "collector.0.invocations", offsetof(struct hsperf, young_pauses) },
	{ "collector.1.invocations", offsetof(struct hsperf, full_pauses) },
	{ "collector.2.invocations", offsetof(struct hsperf, cycle_pauses) },
	{ "generation.0.capacity", offsetof(struct hsperf, young_committed) },
	{ "generation.0.space.0.used", offsetof(struct hsperf, eden_used) },
	{ "generation.1.capacity", offsetof(struct hsperf, old_committed) },
	{ "generation.1.maxCapacity", offsetof(struct hsperf, old_limit) },
	{ "generation.1.space.0.used", offsetof(struct hsperf, old_used) },
	{ "metaspace.capacity", offsetof(struct hsperf, metaspace_committed) },
	{ "tlab.alloc", offsetof(struct hsperf, allocated_words) }, /* although it is labelled as bytes */
};

static const struct {
	const char *counter, *prefix;
	enum gc_kind gc;
} signatures[] = {
	{ "sun.gc.policy.name", "Copy:MSC", GC_STOP_THE_WORLD },
	{ "sun.gc.policy.name", "ParNew:MSC", GC_STOP_THE_WORLD },
	{ "sun.gc.policy.name", "ParScav:MSC", GC_STOP_THE_WORLD },
	{ "sun.gc.policy.name", "GarbageFirst", GC_G1 },
	{ "sun.gc.collector.1.name", "CMS", GC_CMS },
	{ "sun.gc.collector.1.name", "Shenandoah", GC_SHENANDOAH },
	{ "sun.gc.collector.2.name", "Z", GC_Z },
};

/* For a name of the form PREFIX NUMBER SUFFIX, the number if it is below `count`. Otherwise -1. */
static int index_in(const char *name, const char *prefix, const char *suffix, int count)
{
	const char *rest = text_after(name, prefix);
	int64_t index = rest ? scan_number(&rest) : -1;
	return index >= 0 && index < count && strcmp(rest, suffix) == 0 ? (int)index : -1;
}

static void take_number(struct parse *parse, const char *name, int64_t value)
{
	int index;
	if ((index = index_in(name, "collector.", ".lastEntryTime", HSPERF_COLLECTORS)) >= 0)
		parse->entered[index] = value;
	else if ((index = index_in(name, "collector.", ".lastExitTime", HSPERF_COLLECTORS)) >= 0)
		parse->left[index] = value;
	else if (value < 0 || value > MAX_NUMBER)
		return;
	else if ((index = index_in(name, "generation.0.space.", ".used", 3)) >= 1)
		parse->survivors[index - 1] = value;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (strcmp(name, numbers[i].name) == 0)
			memcpy((char *)parse->out + numbers[i].offset, &value, sizeof value);
}

static void take_text(struct hsperf *out, const char *name, const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++)
		if (strcmp(name, signatures[i].counter) == 0 && text_after(text, signatures[i].prefix))
			out->gc = signatures[i].gc;
	if (strcmp(name, "sun.gc.collector.2.name") == 0)
		out->counts_cycles = true;
	else if (strncmp(name, "sun.gc.", 7) == 0 && strcmp(text, "Warmup") == 0)
		out->is_warming_up = true;
	else if (strcmp(name, "java.rt.vmArgs") == 0 || strcmp(name, "java.rt.vmFlags") == 0)
		out->is_pretouched |= strstr(text, "+AlwaysPreTouch") != NULL;
}

/* NULL unless a whole string starts at `offset`. */
static const char *string_at(const char *bytes, size_t length, size_t offset)
{
	return offset < length && memchr(bytes + offset, '\0', length - offset) ? bytes + offset : NULL;
}

static bool take_entry(struct parse *parse, const struct hsperf_entry *entry, const char *bytes)
{
	const char *name = string_at(bytes, entry->length, entry->name_offset);
	if (!name || entry->data_offset > entry->length)
		return false;
	if (entry->type == 'B') {
		const char *text = string_at(bytes, entry->length, entry->data_offset);
		if (text)
			take_text(parse->out, name, text);
	} else if (entry->type == 'J' && (name = text_after(name, "sun.gc."))) {
		int64_t value;
		if (entry->length - entry->data_offset < sizeof value)
			return false;
		memcpy(&value, bytes + entry->data_offset, sizeof value);
		take_number(parse, name, value);
	}
	return true;
}

static int read_prologue(const void *bytes, size_t length, struct prologue *prologue)
{
	if (length < sizeof *prologue)
		return -EBADMSG;
	memcpy(prologue, bytes, sizeof *prologue);
	if (memcmp(prologue->magic, "\0\0\0\0", 4) == 0)
		return -EAGAIN;
	if (memcmp(prologue->magic, "\xca\xfe\xc0\xc0", 4) != 0 || prologue->major_version != 2 ||
	    prologue->is_little_endian != (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__))
		return -EBADMSG;
	return prologue->is_ready ? 0 : -EAGAIN;
}

int hsperf_parse(const void *bytes, size_t length, struct hsperf *out)
{
	*out = (struct hsperf){ 0 };
	struct prologue prologue;
	int code = read_prologue(bytes, length, &prologue);
	if (code < 0)
		return code;
	struct parse parse = { .out = out };
	size_t offset = prologue.first_entry;
	for (uint32_t i = 0; i < prologue.entry_count; i++) {
		struct hsperf_entry entry;
		if (offset > length || length - offset < sizeof entry)
			return -EBADMSG;
		const char *start = (const char *)bytes + offset;
		memcpy(&entry, start, sizeof entry);
		if (entry.length < sizeof entry || entry.length > length - offset ||
		    !take_entry(&parse, &entry, start))
			return -EBADMSG;
		offset += entry.length;
	}
	out->survivors_used = parse.survivors[0] + parse.survivors[1];
	for (int i = 0; i < HSPERF_COLLECTORS; i++)
		out->is_in_pause |= parse.entered[i] > parse.left[i];
	return 0;
}
