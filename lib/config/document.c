#include "lib/config/document.h"

#include "lib/base/alloc.h"

#include <errno.h>
#include <stdbool.h>

/* libyaml takes quadratic time in both. */
enum { MAX_DEPTH = 16, MAX_ANCHORS = 1000 };

#define SCOPED_PARSER __attribute__((cleanup(yaml_parser_delete))) yaml_parser_t

int document_locate(const struct document *document, yaml_mark_t mark, struct error *err)
{
	return error_prefix(err, -EINVAL, "%s:%zu:%zu", document->source, mark.line + 1, mark.column + 1);
}

static void parser_open(yaml_parser_t *parser, const char *text, size_t length)
{
	if (!yaml_parser_initialize(parser))
		abort();
	yaml_parser_set_input_string(parser, (const unsigned char *)text, length);
	yaml_parser_set_encoding(parser, YAML_UTF8_ENCODING);
}

static void mark_advance(yaml_mark_t *mark, const char *at)
{
	if (*at == '\n' || (*at == '\r' && at[1] != '\n')) {
		mark->line++;
		mark->column = 0;
	} else if ((*at & 0xc0) != 0x80) {
		mark->column++;
	}
}

static yaml_mark_t mark_at_offset(const char *text, size_t offset)
{
	yaml_mark_t mark = { 0 };
	for (size_t i = 0; i < offset && text[i]; i++)
		mark_advance(&mark, text + i);
	return mark;
}

static char character_at(const char *text, yaml_mark_t wanted)
{
	for (yaml_mark_t mark = { 0 }; *text; mark_advance(&mark, text++))
		if (mark.line == wanted.line && mark.column == wanted.column && (*text & 0xc0) != 0x80)
			break;
	return *text;
}

/* libyaml's sentences are constants, so they hold nothing of the text. */
static int syntax_error(const struct document *document, const yaml_parser_t *parser, const char *text,
                        struct error *err)
{
	yaml_mark_t mark = parser->problem_mark;
	if (parser->error == YAML_READER_ERROR) {
		mark = mark_at_offset(text, parser->problem_offset);
		error_set(err, 0, "expected text in UTF-8 or UTF-16 (%s)", parser->problem);
	} else if (character_at(text, mark) == '\t') {
		error_set(err, 0, "found a tab; expected spaces, as YAML does not indent with tabs");
	} else if (character_at(text, mark) == '`') {
		error_set(err, 0, "found a backtick; expected YAML without Markdown's code fence");
	} else if (character_at(text, mark) == '*' || character_at(text, parser->context_mark) == '*') {
		error_set(err, 0,
		          "expected quotes around a value that starts with *, or an alias of an anchor");
	} else if (parser->context) {
		error_set(err, 0, "not valid YAML: %s (%s from line %zu)", parser->problem, parser->context,
		          parser->context_mark.line + 1);
	} else {
		error_set(err, 0, "not valid YAML: %s", parser->problem ? parser->problem : "out of memory");
	}
	return document_locate(document, mark, err);
}

struct tally {
	int depth, anchors, documents;
};

static bool within_limits(struct tally *tally, const yaml_event_t *event, struct error *err)
{
	bool content = true;
	if (event->type == YAML_MAPPING_START_EVENT) {
		tally->depth++;
		tally->anchors += event->data.mapping_start.anchor != NULL;
	} else if (event->type == YAML_SEQUENCE_START_EVENT) {
		tally->depth++;
		tally->anchors += event->data.sequence_start.anchor != NULL;
	} else if (event->type == YAML_SCALAR_EVENT) {
		content = event->data.scalar.length > 0;
		tally->anchors += event->data.scalar.anchor != NULL;
	} else {
		content = false;
		tally->depth -=
			event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT;
		tally->documents += event->type == YAML_DOCUMENT_START_EVENT;
	}
	if (tally->depth > MAX_DEPTH)
		return error_set(err, false, "expected at most %d levels of nesting", MAX_DEPTH);
	if (tally->anchors > MAX_ANCHORS)
		return error_set(err, false, "expected at most %d anchors", MAX_ANCHORS);
	if (tally->documents > 1 && content)
		return error_set(err, false, "expected one YAML document; remove the --- above this line");
	return true;
}

/* A pass over the events, which can stop early where loading the tree cannot. */
static int check_limits(const struct document *document, const char *text, size_t length, struct error *err)
{
	SCOPED_PARSER parser;
	struct tally tally = { 0 };
	parser_open(&parser, text, length);
	for (;;) {
		__attribute__((cleanup(yaml_event_delete))) yaml_event_t event;
		if (!yaml_parser_parse(&parser, &event))
			return syntax_error(document, &parser, text, err);
		if (event.type == YAML_STREAM_END_EVENT)
			return 0;
		if (!within_limits(&tally, &event, err))
			return document_locate(document, event.start_mark, err);
	}
}

int document_parse(struct document *document, const char *text, size_t length, struct error *err)
{
	int code = check_limits(document, text, length, err);
	if (code < 0)
		return code;
	SCOPED_PARSER parser;
	parser_open(&parser, text, length);
	return yaml_parser_load(&parser, &document->tree) ? 0 : syntax_error(document, &parser, text, err);
}

void document_free(struct document *document)
{
	yaml_document_delete(&document->tree);
}
