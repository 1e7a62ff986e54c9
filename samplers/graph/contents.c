#include "samplers/graph/contents.h"

#include "lib/base/alloc.h"
#include "samplers/target/memory.h"

#include <ctype.h>
#include <sys/param.h>

enum { MIN_LETTERS = 5, MAX_LETTERS = 60, HEAD_BYTES = 2048, MAX_STRINGS = 5 };
static const double MIN_SHARE = 0.02;

struct string {
	char text[MAX_LETTERS + 1];
	size_t blocks, last_block;
};

static void count_string(struct strings *strings, const char *letters, size_t length, size_t block)
{
	struct string string = { .blocks = 1, .last_block = block };
	size_t kept = 0;
	for (size_t i = 0; i < length && kept < MAX_LETTERS; i++) {
		if (i > 0 && isdigit(letters[i]) && isdigit(letters[i - 1]))
			continue;
		string.text[kept++] = (char)(isdigit(letters[i]) ? '#' : letters[i]);
	}
	uint32_t *index = hash_table_at(&strings->by_text, hash_text(0, string.text));
	if (*index == NO_INDEX) {
		*index = (uint32_t)strings->count;
		*ARRAY_PUSH(strings) = string;
	} else if (strings->items[*index].last_block != block) {
		strings->items[*index].blocks++;
		strings->items[*index].last_block = block;
	}
}

void strings_add(struct strings *strings, const char *bytes, size_t length)
{
	for (size_t start = 0, end = 0; end <= length; end++) {
		if (end < length && bytes[end] >= ' ' && bytes[end] <= '~')
			continue;
		if (end - start >= MIN_LETTERS)
			count_string(strings, bytes + start, end - start, strings->examples);
		start = end + 1;
	}
	strings->examples++;
}

static void count_block(struct strings *strings, const struct heap_target *target, const struct node *node)
{
	uint64_t words[HEAD_BYTES / sizeof(uint64_t)];
	size_t length = memory_read(target->process, node->address, words,
	                            MIN(node_usable_bytes(node), sizeof words));
	/* The bytes of an address can look like letters. */
	for (size_t i = 0; i < length / sizeof *words; i++)
		if (layout_find(target->layout, words[i]))
			words[i] = 0;
	strings_add(strings, (const char *)words, length);
}

static int compare_blocks(const void *a, const void *b)
{
	const struct string *left = a, *right = b;
	return (left->blocks < right->blocks) - (left->blocks > right->blocks);
}

struct common_string_list strings_finish(struct strings *strings)
{
	struct common_string_list out = { .is_known = true };
	if (strings->count)
		qsort(strings->items, strings->count, sizeof *strings->items, compare_blocks);
	for (size_t i = 0; i < MIN(strings->count, MAX_STRINGS); i++) {
		double share = (double)strings->items[i].blocks / (double)strings->examples;
		if (share >= MIN_SHARE)
			*LIST_ADD(&out, common_string) =
				(struct common_string){ xstrdup(strings->items[i].text), share };
	}
	free(strings->items);
	hash_table_free(&strings->by_text);
	return out;
}

struct common_string_list contents_strings(const struct graph *graph, const uint32_t *nodes, size_t count)
{
	struct strings strings = { 0 };
	for (size_t i = 0; i < count; i++)
		count_block(&strings, &graph->heaps->target, &graph->nodes.items[nodes[i]]);
	return strings_finish(&strings);
}
