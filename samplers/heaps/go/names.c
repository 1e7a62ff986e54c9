#include "samplers/heaps/go/names.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "lib/render/retention_text.h"
#include "samplers/heaps/go/functions.h"
#include "samplers/heaps/go/timers.h"

#include <inttypes.h>
#include <string.h>

static const char CANCEL[] =
	"Call the cancel function of each context once its work is done, as with `defer cancel()`.";

static const char CLOSE_BODY[] =
	"Close the body of each HTTP response, as with `defer response.Body.Close()`.";

static const char END_GOROUTINES[] =
	"Give each a way to end: a buffer in its channel, a close, a timeout, or a select on ctx.Done().";
static const char OPEN_RESPONSES[] = "HTTP requests whose response is still open";

static const char CONNECTIONS[] = "Each belongs to an open HTTP connection. Close the body of each response, "
				  "and share one http.Transport.";

static const struct known_type {
	const char *name, *plural, *remedy, *entries;
} KNOWN_TYPES[] = {
	{ "map", "Maps" },
	{ "slice", "Slices" },
	{ "buffer", "Buffers of over 32 KiB" },
	{ "string", "Strings" },
	/* The requests of an http.Transport that are under way, before Go 1.23 and since. */
	{ "map[http.cancelKey]func(error)", NULL, CLOSE_BODY, OPEN_RESPONSES },
	{ "map[*http.Request]context.CancelCauseFunc", NULL, CLOSE_BODY, OPEN_RESPONSES },
	{ "context.cancelCtx", "Contexts that were never cancelled", CANCEL },
	{ "context.timerCtx", "Contexts that were never cancelled", CANCEL },
};

static const struct wait {
	const char *function, *words;
} WAITS[] = {
	{ "runtime.chansend", "sending to a channel" },
	{ "runtime.chanrecv", "receiving from a channel" },
	{ "runtime.selectgo", "on a select" },
	{ "runtime.block", "on an empty select" },
};

/* "shop.go:12", or NULL. */
static char *line_of(const struct go_image *image, uint64_t return_address)
{
	SCOPED_RECORD struct stack_frame *frame = go_frame(image, return_address);
	return frame && frame->file && *frame->file != '<'
	               ? xasprintf("%s:%d", path_base(frame->file), (int)frame->line)
	               : NULL;
}

static struct stack_frame_list frames_of(const struct go_image *image, const uint64_t *code, size_t count)
{
	struct stack_frame_list frames = { 0 };
	for (size_t i = 0; i < count; i++) {
		uint64_t address = code[i];
		for (int depth = 0; address && depth < GO_MAX_DEPTH;
		     depth++, address = go_inlined_caller(image, address)) {
			struct stack_frame *frame = go_frame(image, address);
			if (frame)
				*ARRAY_PUSH(&frames) = frame;
		}
	}
	return frames;
}

/* "blocked sending to a channel in main.deliver (shop.go:14)". The caller frees it. */
static char *wait_text(const struct go_image *image, const uint64_t *code, size_t count)
{
	struct stack_frame_list frames = frames_of(image, code, count);
	if (!frames.count)
		return xstrdup("running");
	size_t own = go_own_frame(image, &frames);
	const char *words = NULL;
	for (size_t i = 0; i < own; i++)
		for (size_t known = 0; known < ARRAY_SIZE(WAITS); known++)
			if (text_equal(frames.items[i]->function, WAITS[known].function))
				words = WAITS[known].words;
	/* A library may wait on a channel of its own. */
	const char *callee = own ? text_or(frames.items[own - 1]->function, "") : NULL;
	SCOPED char *place = frame_text(frames.items[own]);
	char *text;
	if (!callee)
		text = xasprintf("blocked in %s", place);
	else if (words && text_after(callee, "runtime."))
		text = xasprintf("blocked %s in %s", words, place);
	else
		text = xasprintf("blocked on %s in %s", callee, place);
	records_remove(&frames, 0, frames.count);
	free(frames.items);
	return text;
}

static struct managed_type describe_goroutine(const struct go_image *image, const struct go_type *type)
{
	SCOPED char *wait = wait_text(image, type->code + 1, type->code_count - 1);
	return (struct managed_type){
		xasprintf("goroutine %s", wait),
		.plural = xasprintf("Goroutines %s", wait),
		.remedy = strstr(wait, "net/http.(*persistConn)") ? CONNECTIONS : END_GOROUTINES,
		.started_at = go_frame(image, type->code[0]),
	};
}

static struct managed_type describe_timer(const struct go_image *image, const struct go_type *type)
{
	SCOPED char *function = go_function_name(image, type->code[GO_TIMER_FUNCTION]);
	SCOPED char *callback = text_equal(function, "time.goFunc")
	                                ? go_function_name(image, type->code[GO_TIMER_CALLBACK])
	                                : NULL;
	if (callback && text_after(callback, "context."))
		return (struct managed_type){ xstrdup("timer of a context"),
			                      .plural =
			                              xstrdup("Timers of contexts that were never cancelled"),
			                      .remedy = CANCEL };
	if (callback) {
		char *line = line_of(image, type->code[GO_TIMER_CALLBACK] + 1);
		return (struct managed_type){ xasprintf("time.AfterFunc of %s", callback), line,
			                      .plural = xasprintf(
						      "Timers of time.AfterFunc that are to call %s (%s)",
						      callback, text_or(line, "?")),
			                      .remedy = "Call Stop on each timer once it is not needed." };
	}
	if (!text_equal(function, "time.sendTime"))
		return (struct managed_type){ xasprintf("timer of %s", text_or(function, "the runtime")) };
	if (type->code[GO_TIMER_REPEATS])
		return (struct managed_type){
			xstrdup("time.Ticker"),
			.remedy = "Call Stop on each ticker of time.NewTicker, as with `defer "
				  "ticker.Stop()`. One of time.Tick cannot be stopped."
		};
	return (struct managed_type){ xstrdup("time.Timer"),
		                      .remedy = "Call Stop on each timer of time.NewTimer. In a loop, use "
		                                "one of those in place of time.After." };
}

/* The id of the struct that a collection holds by value, or 0. */
static uint32_t inline_entry_type(struct go_heap *heap, struct go_type *type)
{
	const struct go_type *entry = NULL;
	if (type->kind == GO_MAP)
		entry = go_type_at(&heap->types, type->value_key);
	else if (type->kind == GO_SLICE || type->kind == GO_CHANNEL || type->kind == GO_PLAIN)
		entry = go_type_element(&heap->types, type);
	return entry && entry->kind == GO_STRUCT && entry->bytes ? entry->id : 0;
}

struct managed_type go_describe(struct go_heap *heap, uint32_t id)
{
	const struct go_image *image = &heap->image;
	struct go_type *type = go_type_by_id(&heap->types, id);
	if (!type)
		return (struct managed_type){ 0 };
	if (type->kind == GO_GOROUTINE)
		return describe_goroutine(image, type);
	if (type->kind == GO_TIMER)
		return describe_timer(image, type);
	if (type->kind == GO_CLOSURE)
		return (struct managed_type){ go_function_name(image, type->code[0]),
			                      line_of(image, type->code[0] + 1), true };
	if (type->kind == GO_STATEMENT) {
		SCOPED char *line = line_of(image, type->code[0]);
		return (struct managed_type){ xasprintf("go statement at %s",
			                                text_or(line, "an unknown line")) };
	}
	if (type->kind == GO_SIZED) {
		struct unit_text bytes = count_with_commas((double)type->code[0]);
		return (struct managed_type){ xasprintf("object of %s bytes", bytes.text),
			                      .plural = xasprintf("Objects of %s bytes", bytes.text) };
	}
	for (size_t i = 0; i < ARRAY_SIZE(KNOWN_TYPES); i++)
		if (text_equal(type->name, KNOWN_TYPES[i].name))
			return (struct managed_type){ xstrdup(type->name),
				                      .plural = text_copy(KNOWN_TYPES[i].plural),
				                      .remedy = KNOWN_TYPES[i].remedy,
				                      .entries_plural = KNOWN_TYPES[i].entries };
	return (struct managed_type){ text_copy(type->name), .entry_type = inline_entry_type(heap, type) };
}

/* The fields that lead to an offset within a value: ".index.byName", "[*].items". */
static void add_fields(struct buffer *text, struct go_types *types, struct go_type *type, uint64_t offset)
{
	for (int depth = 0; type && !type->is_opaque && depth < GO_MAX_DEPTH; depth++) {
		const struct go_field *field = NULL;
		for (size_t i = 0; type->kind == GO_STRUCT && i < type->fields.count &&
		                   type->fields.items[i].offset <= offset;
		     i++)
			field = &type->fields.items[i];
		if (!field && type->kind != GO_ARRAY)
			return;
		buffer_printf(text, "%s%s", field && text->length ? "." : "", field ? field->name : "[*]");
		offset -= field ? field->offset : 0;
		type = field ? field->type : go_type_element(types, type);
	}
}

static bool is_initialiser(const char *function)
{
	return text_ends_with(function, ".init") || strstr(function, ".init.");
}

/* The address is that in the file, which `go tool nm` gives for a build of the same code with symbols. */
static void add_nameless(struct buffer *text, const struct go_image *image,
                         const struct go_variable *variable)
{
	GElf_Addr bias = 0;
	size_t named = 0;
	dwfl_module_getelf(image->module.dwfl, &bias);
	buffer_printf(text, "global 0x%" PRIx64, variable->address - bias);
	for (size_t i = 0; i < GO_MAX_USERS; i++) {
		SCOPED char *user = go_function_name(image, variable->users[i]);
		if (user && (!is_initialiser(user) || !variable->users[1]))
			buffer_printf(text, "%s%s", named++ ? ", " : " used in ", path_base(user));
	}
}

static struct managed_name name_variable(struct go_heap *heap, const struct go_variable *variable,
                                         uint64_t offset)
{
	struct buffer text = { 0 };
	if (variable->function)
		buffer_printf(&text, "%.*s's local %.*s", GO_MAX_NAME_BYTES, variable->function,
		              GO_MAX_NAME_BYTES, variable->name);
	else if (variable->name)
		buffer_printf(&text, "global %.*s", GO_MAX_NAME_BYTES, variable->name);
	else
		add_nameless(&text, &heap->image, variable);
	add_fields(&text, &heap->types, variable->type, offset);
	return (struct managed_name){ text.data, .is_vague = !variable->type };
}

struct managed_name go_name_text(struct go_heap *heap, uint64_t name)
{
	uint32_t index = name >> 32 & 0xfffffff, offset = (uint32_t)name;
	struct buffer text = { 0 };
	uint64_t code = heap->image.text + offset;
	enum go_name_kind kind = (enum go_name_kind)(name >> 60);
	SCOPED char *function = (kind == NAME_FRAME || kind == NAME_CAPTURED) && offset
	                                ? go_function_name(&heap->image, code)
	                                : NULL;
	SCOPED_RECORD struct stack_frame *frame =
		kind == NAME_GOROUTINE || kind == NAME_STATEMENT ? go_frame(&heap->image, code) : NULL;
	SCOPED char *place = frame ? frame_text(frame) : NULL;
	switch (kind) {
	case NAME_FIELD:
		add_fields(&text, &heap->types, go_type_by_id(&heap->types, index), offset);
		return (struct managed_name){ text.data };
	case NAME_OFFSET:
		return (struct managed_name){ xasprintf("field+%u", offset) };
	case NAME_CAPTURED:
		return (struct managed_name){ xasprintf("a variable captured by %s",
			                                text_or(function, "a closure")),
			                      .is_vague = true };
	case NAME_VARIABLE:
		return index < heap->variables.count
		               ? name_variable(heap, &heap->variables.items[index], offset)
		               : (struct managed_name){ 0 };
	case NAME_FRAME:
		return (struct managed_name){ function ? xasprintf("a local of %s", function)
			                               : xstrdup("its stack"),
			                      .is_vague = true };
	case NAME_DEFERRED:
		return (struct managed_name){ xstrdup("its deferred calls") };
	case NAME_GOROUTINE:
		return (struct managed_name){ index ? xstrdup("the main goroutine")
			                            : xasprintf("a goroutine started by %s",
			                                        text_or(place, "the runtime")) };
	case NAME_STATEMENT:
		return (struct managed_name){ xstrdup(frame ? text_or(frame->function, "the runtime")
			                                    : "the runtime"),
			                      .is_vague = true };
	default:
		return (struct managed_name){ xstrdup("the runtime's timers") };
	}
}
