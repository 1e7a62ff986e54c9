/* The walk follows the tables and not the tree, so a cycle of aliases cannot keep it going. */
#include "lib/config/apply.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <string.h>

struct key_lines {
	size_t key_line, section_line; /* from 1; a section is noted at its first row */
};

/* One struct being filled. */
struct record_walk {
	struct document *document;
	const struct setting_table *table;
	void *record;
	struct key_lines *seen; /* by row */
};

static int apply_table(struct document *document, const yaml_node_t *node, const struct setting_table *table,
                       void *record, key_set *given);

static const yaml_node_t *node_at(struct document *document, int index)
{
	return yaml_document_get_node(&document->tree, index);
}

static bool is_null(const yaml_node_t *node)
{
	if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return false;
	const char *text = (const char *)node->data.scalar.value;
	return !*text || text_equal(text, "~") || strcasecmp(text, "null") == 0;
}

/* NULL unless the node is one value. Blanks around it, such as the newline that ends a block, are dropped. */
static char *node_text(const yaml_node_t *node)
{
	static const char blanks[] = " \t\n";
	if (node->type != YAML_SCALAR_NODE)
		return NULL;
	const char *text = (const char *)node->data.scalar.value;
	if (strlen(text) != node->data.scalar.length)
		return NULL;
	char *copy = xstrdup(is_null(node) ? "" : text + strspn(text, blanks));
	for (size_t length = strlen(copy); length && strchr(blanks, copy[length - 1]); length--)
		copy[length - 1] = '\0';
	return copy;
}

static int bad_value(const struct document *document, const yaml_node_t *node, const struct setting *setting)
{
	error_prefix(document->err, 0, "%s", setting->key);
	return document_locate(document, node->start_mark);
}

static int append_string(struct document *document, const yaml_node_t *node, const struct setting *setting,
                         struct string_list *list)
{
	SCOPED char *text = node_text(node);
	/* An argument may mean its blanks. */
	bool is_exact =
		text && setting->kind == &command_kind && node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
	const char *item = is_exact ? (const char *)node->data.scalar.value : text;
	return setting->kind->append(setting, item ? item : "", list, document->err) < 0
	               ? bad_value(document, node, setting)
	               : 0;
}

static int append_record(struct document *document, const yaml_node_t *node, const struct setting *setting,
                         struct entry_list *list)
{
	const struct setting_table *table = setting->table;
	if (list->count >= (size_t)setting->high) {
		error_set(document->err, 0, "expected at most %" PRId64 " entries", setting->high);
		return bad_value(document, node, setting);
	}
	list->items = xreallocarray(list->items, list->count + 1, table->record_size);
	void *record =
		memset((char *)list->items + list->count++ * table->record_size, 0, table->record_size);
	settings_set_defaults(table, record);
	int code = apply_table(document, node, table, record, record);
	if (code == 0 && table->check && table->check(record, document->err) < 0)
		return bad_value(document, node, setting);
	return code;
}

static int apply_list(struct document *document, const yaml_node_t *node, const struct setting *setting,
                      void *member)
{
	int code = 0;
	setting_release(setting, member);
	for (const yaml_node_item_t *item = node->data.sequence.items.start;
	     code == 0 && item < node->data.sequence.items.top; item++)
		code = setting->kind->shape == SHAPE_STRINGS
		               ? append_string(document, node_at(document, *item), setting, member)
		               : append_record(document, node_at(document, *item), setting, member);
	return code;
}

static int apply_value(struct document *document, const yaml_node_t *node, const struct setting *setting,
                       void *record)
{
	void *member = setting_member(setting, record);
	if (setting_is_list(setting) && node->type == YAML_SEQUENCE_NODE)
		return apply_list(document, node, setting, member);
	SCOPED char *text = node_text(node);
	/* A node of the wrong shape is parsed as "\n", which every kind refuses with its own message. */
	if (setting->kind->parse(setting, text ? text : "\n", member, document->err) < 0)
		return bad_value(document, node, setting);
	return 0;
}

static int note_once(const struct record_walk *walk, const yaml_node_t *key, const char *name, size_t *line)
{
	if (*line) {
		error_set(walk->document->err, 0,
		          "%s is repeated; expected it once, and it is on line %zu already", name, *line);
		return document_locate(walk->document, key->start_mark);
	}
	*line = key->start_mark.line + 1;
	return 0;
}

/* The key itself is the file's text, so it is not shown. */
static int unknown_key(const struct record_walk *walk, const yaml_node_t *key, const char *name)
{
	const char *nearest = settings_nearest(walk->table, name);
	SCOPED char *nested = xasprintf(".%s", nearest);
	if (text_ends_with(name, "<<"))
		error_set(walk->document->err, 0,
		          "merge keys are not supported; expected the keys written out");
	else
		error_set(walk->document->err, 0, "unknown key; the nearest valid key is %s%s", nearest,
		          text_ends_with(name, nested)
		                  ? ", which belongs outside this section: indent it less"
		                  : "");
	return document_locate(walk->document, key->start_mark);
}

static int apply_mapping(const struct record_walk *walk, const yaml_node_t *node, const char *section);

static int apply_pair(const struct record_walk *walk, const yaml_node_pair_t *pair, const char *section)
{
	const yaml_node_t *key = node_at(walk->document, pair->key),
			  *value = node_at(walk->document, pair->value);
	SCOPED char *text = node_text(key);
	SCOPED char *name = xasprintf("%s%s%s", section, *section ? "." : "", text ? text : "");
	const struct setting *row = settings_find(walk->table, name);
	if (row) {
		int code = note_once(walk, key, name, &walk->seen[row - walk->table->rows].key_line);
		return code < 0 ? code : apply_value(walk->document, value, row, walk->record);
	}
	row = settings_find_section(walk->table, name);
	if (!row)
		return unknown_key(walk, key, name);
	int code = note_once(walk, key, name, &walk->seen[row - walk->table->rows].section_line);
	return code < 0 ? code : apply_mapping(walk, value, name);
}

static int apply_mapping(const struct record_walk *walk, const yaml_node_t *node, const char *section)
{
	/* A section whose keys are all commented out. */
	if (is_null(node))
		return 0;
	if (node->type != YAML_MAPPING_NODE) {
		const struct setting *example =
			*section ? settings_find_section(walk->table, section) : walk->table->rows;
		error_set(walk->document->err, 0,
		          "expected \"key: value\" pairs, with a space after the colon, for keys such as %s",
		          example->key);
		return document_locate(walk->document, node->start_mark);
	}
	int code = 0;
	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     code == 0 && pair < node->data.mapping.pairs.top; pair++)
		code = apply_pair(walk, pair, section);
	return code;
}

static int apply_table(struct document *document, const yaml_node_t *node, const struct setting_table *table,
                       void *record, key_set *given)
{
	SCOPED struct key_lines *seen = xcalloc(table->count, sizeof *seen);
	int code = apply_mapping(&(struct record_walk){ document, table, record, seen }, node, "");
	for (size_t i = 0; given && i < table->count; i++)
		if (seen[i].key_line)
			*given |= (key_set)1 << i;
	return code;
}

int apply_document(struct document *document, const struct setting_table *table, void *record)
{
	const yaml_node_t *root = yaml_document_get_root_node(&document->tree);
	return root ? apply_table(document, root, table, record, NULL) : 0;
}

int apply_document_to_key(struct document *document, const struct setting *setting, void *record)
{
	return apply_value(document, yaml_document_get_root_node(&document->tree), setting, record);
}
