#include "agent/web/answers.h"
#include "lib/base/alloc.h"
#include "lib/history/memory_tree.h"
#include "lib/render/record_json.h"

#include <sys/param.h>

static int64_t weight(const struct memory_part *part)
{
	return MAX(part->bytes, llabs(or_zero(part->change_bytes)));
}

static int heaviest_first(const void *a, const void *b)
{
	int64_t first = weight(*(struct memory_part *const *)a),
		second = weight(*(struct memory_part *const *)b);
	return (first < second) - (first > second);
}

/* The place after the last part that lies within this one. */
static size_t end_of(const struct memory_part_list *parts, size_t at)
{
	size_t end = at + 1;
	while (end < parts->count && parts->items[end]->depth > parts->items[at]->depth)
		end++;
	return end;
}

/* The weight that a child of the part needs to be among its `limit` heaviest. */
static int64_t least_weight(const struct memory_part_list *parts, size_t at, size_t limit)
{
	struct memory_part_list children = { 0 };
	for (size_t i = at + 1, end = end_of(parts, at); i < end; i = end_of(parts, i))
		*ARRAY_PUSH(&children) = parts->items[i];
	SCOPED struct memory_part **items = children.items;
	if (children.count <= limit + 1)
		return 0;
	qsort(items, children.count, sizeof(void *), heaviest_first);
	return weight(items[limit]) + 1;
}

// NOLINTNEXTLINE(misc-no-recursion): three levels
static void keep_part(const struct memory_part_list *parts, size_t at, size_t limit,
                      struct memory_part_list *out)
{
	const struct memory_part *part = parts->items[at];
	*ARRAY_PUSH(out) = record_retain(part);
	SCOPED_RECORD struct memory_part *rest = RECORD_NEW(memory_part);
	size_t others = 0;
	int64_t least = least_weight(parts, at, limit);
	for (size_t i = at + 1, end = end_of(parts, at); i < end; i = end_of(parts, i)) {
		const struct memory_part *child = parts->items[i];
		if (weight(child) >= least) {
			keep_part(parts, i, limit, out);
			continue;
		}
		others++;
		rest->bytes = or_zero(rest->bytes) + child->bytes;
		rest->change_bytes = plus_optional(child->change_bytes, rest->change_bytes);
	}
	if (!others)
		return;
	rest->name = xasprintf("%zu others", others);
	rest->part = xasprintf("%s in %s", rest->name, part->part);
	rest->parent = xstrdup(part->part);
	rest->depth = part->depth + 1;
	*ARRAY_PUSH(out) = record_retain(rest);
}

json_t *answer_memory(const struct store *store, int64_t begin_ms, int64_t end_ms, size_t limit)
{
	SCOPED_RECORD struct memory_tree *tree = memory_tree_over(store, begin_ms, end_ms);
	if (!tree)
		tree = RECORD_NEW(memory_tree);
	SCOPED_LIST struct memory_part_list all = tree->parts;
	tree->parts = (struct memory_part_list){ 0 };
	for (size_t i = 0; i < all.count; i = end_of(&all, i))
		keep_part(&all, i, limit, &tree->parts);
	return json_of_record(tree);
}
