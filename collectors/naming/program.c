#include "collectors/naming/program.h"

#include "lib/base/text.h"
#include "lib/base/units.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789_"
#define IDENTIFIER LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The kernel cuts a short name here. */
enum { SHORT_NAME_LENGTH = 15 };

/* Only what may stand before a script is listed. Any other letter, such as the one for inline code, means
 * that there is none, so a gap in this table can cost a name but gives no argument away. */
struct interpreter {
	const char *extensions;
	const char *flags;            /* letters without a value */
	const char *with_value;       /* letters whose value is the rest of the word, or else the next word */
	const char *with_suffix;      /* letters whose value can only be the rest of the word */
	const char *with_module;      /* letters whose value is the module to run */
	const char *words_with_value; /* whole options whose value is the next word */
	const char *no_script;        /* whole options after which there is no script */
	const char *completions[3];   /* what it appends to a path to find the script */
};

static const struct interpreter interpreters[RUNTIME_COUNT] = {
	[RUNTIME_JVM] = { ".jar .war .java", .no_script = "-version",
	                  .words_with_value =
	                          "-cp -classpath --class-path -p --module-path --upgrade-module-path "
	                          "--add-modules --add-opens --add-exports --add-reads --patch-module "
	                          "--limit-modules --enable-native-access --source" },
	[RUNTIME_NODE] = { ".js .mjs .cjs .ts .mts .cts", .flags = "", .with_value = "rC",
	                   .words_with_value = "--require --import --loader --experimental-loader "
	                                       "--conditions --env-file "
	                                       "--title --max-old-space-size",
	                   .no_script = "--eval --print --run",
	                   .completions = { ".js", "/package.json", "/index.js" } },
	[RUNTIME_CPYTHON] = { ".py .pyc .pyz", .flags = "3bBdEiIOPqRsStuvx", .with_value = "WXQ",
	                      .words_with_value = "--check-hash-based-pycs --jit",
	                      .completions = { "/__main__.py" }, .with_module = "m" },
	[RUNTIME_RUBY] = { ".rb", .flags = "01234567adKlnpsSuUvwW", .with_value = "CEIr",
	                   .with_suffix = ":Fix", .words_with_value = "--enable --disable" },
	[RUNTIME_PERL] = { ".pl", .flags = "01234567acdfglnpsStTUwWX", .with_value = "I",
	                   .with_suffix = ":CDFimMx" },
	[RUNTIME_PHP] = { ".php .phar", .flags = "CefFHnq", .with_value = "cdz",
	                  .words_with_value = "--define --php-ini", .no_script = "-- --run --server" },
	[RUNTIME_LUA] = { ".lua", .flags = "EivW", .with_value = "jl", .with_suffix = "O" },
	[RUNTIME_TCL] = { ".tcl", .flags = "", .words_with_value = "-encoding", .no_script = "--" },
	[RUNTIME_SHELL] = { ".sh .bash .ksh .zsh", .flags = "abBCeEfhHiklmnpPrtTuvx", .with_value = "oO",
	                    .words_with_value = "--rcfile --init-file" },
};

struct parser {
	const struct invocation *invocation;
	const struct interpreter *interpreter;
	const char *word; /* empty after the last */
	bool is_in_doubt; /* the word may be an option's value or the program's argument */
};

static const char *peek(const struct parser *parser)
{
	const char *next = strchr(parser->word, '\0') + 1;
	const char *end = parser->invocation->arguments + parser->invocation->length;
	return next < end ? next : strchr(parser->word, '\0');
}

static const char *advance(struct parser *parser)
{
	return parser->word = peek(parser);
}

static bool lists(const char *words, const char *word)
{
	return words && *word && text_lists(words, ' ', '\0', word);
}

static bool has_letter(const char *letters, char letter)
{
	return letters && strchr(letters, letter);
}

static bool is_made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

/* The kernel names a process after the file that was executed, be that a script or a link. */
static bool was_executed(const struct invocation *invocation, const char *name)
{
	return strncmp(name, invocation->short_name, SHORT_NAME_LENGTH) == 0;
}

/* The cheapest evidence comes first. Most scripts are known by their name alone, even if the file is gone. */
static bool is_script(const struct parser *parser)
{
	const struct interpreter *interpreter = parser->interpreter;
	const char *path = parser->word, *name = path_base(path), *extension = strrchr(name, '.');
	if (!*name || strpbrk(path, " \n=("))
		return false;
	if ((extension && lists(interpreter->extensions, extension)) || text_equal(name, ".") ||
	    was_executed(parser->invocation, name))
		return true;
	mode_t mode = program_file_mode(parser->invocation, path);
	if (S_ISREG(mode) && (!parser->is_in_doubt || mode & S_IXUSR))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(interpreter->completions) && interpreter->completions[i]; i++) {
		SCOPED char *completed = xasprintf("%s%s", path, interpreter->completions[i]);
		if (S_ISREG(program_file_mode(parser->invocation, completed)))
			return true;
	}
	return !parser->is_in_doubt && program_holds_script(parser->invocation, name);
}

static const char *script(const struct parser *parser)
{
	return is_script(parser) ? path_base(parser->word) : NULL;
}

static void note_heap_limit(struct identity *identity, const char *option, const char *next)
{
	struct error ignored;
	const char *value;
	int64_t bytes;
	if ((value = text_after(option, "-Xmx")) || (value = text_after(option, "-XX:MaxHeapSize="))) {
		if (size_parse(value, &bytes, &ignored) == 0 ||
		    number_parse(value, 1, INT64_MAX, &bytes, &ignored) == 0)
			identity->heap_limit_bytes = bytes;
	} else if (fnmatch("--max[-_]old[-_]space[-_]size*", option, 0) == 0) {
		value = strchr(option, '=');
		if (number_parse(value ? value + 1 : next, 1, INT32_MAX, &bytes, &ignored) == 0)
			identity->heap_limit_bytes = bytes * MIB;
	}
}

/* In doubt, only the conventional spelling will do: com.example.Main. */
static const char *java_class(const struct parser *parser, const char *word)
{
	const char *name = path_base(word), *dot = strrchr(name, '.');
	bool is_conventional =
		dot && name + strspn(name, LOWER_CASE ".") == dot + 1 && isupper((unsigned char)dot[1]);
	return is_made_of(word, IDENTIFIER ".$/") && *name && (is_conventional || !parser->is_in_doubt)
	               ? name
	               : NULL;
}

static const char *find_java_program(struct parser *parser, struct identity *identity)
{
	/* An argument file may name the main class, and then all that follows it is the program's. */
	bool follows_file = false, expects_jar = false;
	for (const char *word; *(word = advance(parser)) && !lists(parser->interpreter->no_script, word);) {
		const char *module = text_after(word, "--module=");
		if (module || lists("-m --module", word))
			return java_class(parser, module ? module : advance(parser));
		if (word[0] != '-' && word[0] != '@') {
			const char *class = expects_jar ? NULL : java_class(parser, word);
			return class || (parser->is_in_doubt && !expects_jar) ? class : script(parser);
		}
		note_heap_limit(identity, word, "");
		expects_jar |= text_equal(word, "-jar");
		follows_file |= word[0] == '@';
		parser->is_in_doubt = follows_file;
		if (lists(parser->interpreter->words_with_value, word))
			advance(parser);
		else if (text_after(word, "--") && !strchr(word, '=') &&
		         !text_equal(word, "--enable-preview"))
			parser->is_in_doubt = true;
	}
	return NULL;
}

static const char *find_program(struct parser *parser, struct identity *identity)
{
	const struct interpreter *interpreter = parser->interpreter;
	for (const char *word; *(word = advance(parser)) == '-' || *word == '+';) {
		SCOPED char *option = xstrndup(word, strcspn(word, "="));
		if (!word[1] || lists(interpreter->no_script, option))
			return NULL;
		note_heap_limit(identity, word, peek(parser));
		parser->is_in_doubt = false;
		if (text_equal(word, "--")) {
			advance(parser);
			break;
		}
		if (lists(interpreter->words_with_value, word)) {
			advance(parser);
			continue;
		}
		if (word[1] == '-') {
			parser->is_in_doubt = !strchr(word, '=');
			continue;
		}
		const char *letter = word + 1 + strspn(word + 1, interpreter->flags);
		if (!*letter || has_letter(interpreter->with_suffix, *letter))
			continue;
		const char *value = letter[1] ? letter + 1 : advance(parser);
		if (has_letter(interpreter->with_module, *letter))
			return is_made_of(value, IDENTIFIER ".-") ? value : NULL;
		if (!has_letter(interpreter->with_value, *letter))
			return NULL;
	}
	return script(parser);
}

/* A multi-call binary is whichever program its link says: Debian's redis-server is a link to redis-check-rdb.
 * A link that only adds or drops a version is the same program. */
static char *binary_name(const struct invocation *invocation)
{
	const char *binary = path_base(invocation->executable), *link = invocation->short_name;
	if (runtime_of_program(binary) || text_after(binary, link) || text_after(link, binary))
		return xstrdup(binary);
	SCOPED char *first_word = xstrndup(invocation->arguments, strcspn(invocation->arguments, " "));
	if (was_executed(invocation, path_base(first_word)))
		link = path_base(first_word);
	return xstrdup(program_has_link(invocation, link) ? link : binary);
}

/* A process may have set a title. Only the first word is kept, because the rest may be its data. */
char *program_of_short_name(const char *short_name)
{
	size_t length = strcspn(short_name, " ");
	return xstrndup(short_name, length ? length : SHORT_NAME_LENGTH);
}

char *program_name(const struct invocation *invocation, struct identity *identity)
{
	SCOPED char *binary = invocation->executable ? binary_name(invocation)
	                                             : program_of_short_name(invocation->short_name);
	identity->runtime = runtime_of_program(binary);
	struct parser parser = { invocation, &interpreters[identity->runtime], invocation->arguments };
	const char *found = NULL;
	if (parser.interpreter->extensions)
		found = identity->runtime == RUNTIME_JVM ? find_java_program(&parser, identity)
		                                         : find_program(&parser, identity);
	return xstrdup(found ? found : binary);
}
