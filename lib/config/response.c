/* The kinds of value that alerts and actions add: URLs, keys, headers, commands, signals and caps. */
#include "lib/config/response.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/config/settings.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

/* Stands for a secret in printed settings. */
#define HIDDEN "(hidden)"

enum { LONGEST_VALUE = 8192, INTEGRATION_KEY_LENGTH = 32 };

static bool is_ascii_line(const char *text)
{
	size_t length = 0;
	while (text[length] >= ' ' && text[length] <= '~')
		length++;
	return !text[length] && length <= LONGEST_VALUE;
}

static bool is_ascii_word(const char *text)
{
	return is_ascii_line(text) && !strchr(text, ' ');
}

static int refuse_if_hidden(const char *text, struct error *err)
{
	return text_ends_with(text, HIDDEN)
	               ? error_set(err, -EINVAL,
	                           "expected the real value, which --check-config does not print")
	               : 0;
}

/* Where the host begins, after any user and password; NULL unless it is an HTTP URL. */
static const char *url_host(const char *url)
{
	if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
		return NULL;
	const char *authority = strchr(url, '/') + 2;
	const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));
	return at ? at + 1 : authority;
}

/* An unescaped slash in a password would make it look like a port. */
static bool has_host_and_port(const char *host)
{
	const char *end = host + strcspn(host, *host == '[' ? "]/?#" : ":/?#");
	if (end == host || (*host == '[' && *end++ != ']'))
		return false;
	if (*end == ':')
		end += 1 + strspn(end + 1, "0123456789");
	return strchr("/?#", *end);
}

char *url_origin(const char *url)
{
	const char *host = url_host(url);
	return xasprintf("%.*s://%.*s", (int)strcspn(url, ":"), url, (int)strcspn(host, "/?#"), host);
}

char *url_with_default_path(const char *url, const char *path)
{
	const char *host = url_host(url), *rest = host + strcspn(host, "/?#");
	return *rest && !text_equal(rest, "/") ? xstrdup(url)
	                                       : xasprintf("%.*s%s", (int)(rest - url), url, path);
}

static int parse_url(const struct setting *setting, const char *text, void *member, struct error *err)
{
	bool is_off = boolean_parse(text) == 0;
	if (!is_off && (!is_ascii_word(text) || !url_host(text) || !has_host_and_port(url_host(text))))
		return error_set(err, -EINVAL,
		                 "expected off, or a URL that starts with http:// or https://, with special "
		                 "characters escaped");
	if (refuse_if_hidden(text, err) < 0)
		return -EINVAL;
	setting_release(setting, member);
	*(char **)member = is_off ? NULL : xstrdup(text);
	return 0;
}

static char *conceal_url(const char *url)
{
	SCOPED char *origin = url_origin(url);
	return xasprintf("%s%s", origin, text_equal(origin, url) ? "" : "/" HIDDEN);
}

/* A URL that cannot be off. */
static int parse_endpoint(const struct setting *setting, const char *text, void *member, struct error *err)
{
	if (url_host(text))
		return parse_url(setting, text, member, err);
	return error_set(err, -EINVAL, "expected a URL such as https://events.eu.pagerduty.com");
}

static int parse_integration_key(const struct setting *setting, const char *text, void *member,
                                 struct error *err)
{
	bool is_off = boolean_parse(text) == 0;
	if (refuse_if_hidden(text, err) < 0)
		return -EINVAL;
	if (!is_off && (strlen(text) != INTEGRATION_KEY_LENGTH || !is_ascii_word(text) || url_host(text)))
		return error_set(err, -EINVAL,
		                 "expected off, or the %d characters of an Events API v2 integration key; "
		                 "a REST API key or a URL will not do",
		                 INTEGRATION_KEY_LENGTH);
	setting_release(setting, member);
	*(char **)member = is_off ? NULL : xstrdup(text);
	return 0;
}

static char *conceal_key(const char *key)
{
	return xstrdup(HIDDEN);
}

static int append_header(const struct setting *setting, const char *text, struct string_list *list,
                         struct error *err)
{
	size_t name = 0;
	while (isalnum((unsigned char)text[name]) || text[name] == '-' || text[name] == '_')
		name++;
	if (!name || text[name] != ':' || !text[name + 1] || !is_ascii_line(text))
		return error_set(err, -EINVAL, "expected \"Name: value\", in quotes, on one line of ASCII");
	return refuse_if_hidden(text, err) < 0 ? -EINVAL : strings_push(setting, "headers", text, list, err);
}

static int parse_header(const struct setting *setting, const char *text, void *member, struct error *err)
{
	setting_release(setting, member);
	return *text ? append_header(setting, text, member, err) : 0;
}

static char *conceal_header(const char *header)
{
	return xasprintf("%.*s: " HIDDEN, (int)strcspn(header, ":"), header);
}

static int append_word(const struct setting *setting, const char *text, struct string_list *list,
                       struct error *err)
{
	if (!*text || strlen(text) > LONGEST_VALUE)
		return error_set(err, -EINVAL, "expected each word of the command to have 1 to %d bytes",
		                 LONGEST_VALUE);
	return strings_push(setting, "words", text, list, err);
}

/* Moves past one word, which quotes may hold together. */
static int take_word(const char **cursor, struct buffer *word, struct error *err)
{
	char quote = 0;
	for (; **cursor && (quote || **cursor != ' '); ++*cursor) {
		if (!quote && (iscntrl((unsigned char)**cursor) || strchr("|&;<>$`\\", **cursor)))
			return error_set(err, -EINVAL,
			                 "expected a program and its arguments; no shell runs it, so for a "
			                 "pipe, a redirection or a variable write [sh, -c, \"...\"]");
		if (quote ? **cursor == quote : **cursor == '"' || **cursor == '\'')
			quote = (char)(quote ? 0 : **cursor);
		else
			buffer_append(word, *cursor, 1);
	}
	return quote ? error_set(err, -EINVAL, "expected a closing quote") : 0;
}

static int parse_command(const struct setting *setting, const char *text, void *member, struct error *err)
{
	setting_release(setting, member);
	if (strcasecmp(text, "off") == 0)
		return 0;
	int code = 0;
	while (code == 0 && *(text += strspn(text, " "))) {
		SCOPED_BUFFER word = { 0 };
		code = take_word(&text, &word, err);
		if (code == 0)
			code = append_word(setting, word.length ? word.data : "", member, err);
	}
	return code;
}

static const struct {
	const char *name;
	int number;
} signals[] = {
	{ "TERM", SIGTERM }, { "KILL", SIGKILL },   { "HUP", SIGHUP },   { "INT", SIGINT },
	{ "QUIT", SIGQUIT }, { "ABRT", SIGABRT },   { "USR1", SIGUSR1 }, { "USR2", SIGUSR2 },
	{ "STOP", SIGSTOP }, { "WINCH", SIGWINCH },
};

const char *signal_name(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (signals[i].number == number)
			return signals[i].name;
	return NULL;
}

static int parse_signal(const struct setting *setting, const char *text, void *member, struct error *err)
{
	int64_t number = 0;
	number_parse(text, 1, NSIG, &number, err);
	const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
	SCOPED_BUFFER names = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		if (number == signals[i].number || strcasecmp(name, signals[i].name) == 0) {
			*(int *)member = signals[i].number;
			return 0;
		}
		buffer_printf(&names, "%s%s", i ? ", " : "", signals[i].name);
	}
	return error_set(err, -EINVAL, "expected one of %s", names.data);
}

static char *format_signal(const struct setting *setting, const void *member)
{
	return xstrdup(signal_name(*(const int *)member));
}

static int parse_cap(const struct setting *setting, const char *text, void *member, struct error *err)
{
	struct cap *cap = member;
	struct setting size = *setting;
	size.kind = &size_kind;
	cap->is_relative = *text == '+';
	return size_kind.parse(&size, text + cap->is_relative, &cap->bytes, err);
}

static char *format_cap(const struct setting *setting, const void *member)
{
	const struct cap *cap = member;
	SCOPED char *size = size_kind.format(setting, &cap->bytes);
	return xasprintf("%s%s", cap->is_relative ? "+" : "", size);
}

const struct setting_kind url_kind = { SHAPE_TEXT, sizeof(char *), parse_url, .conceal = conceal_url };
const struct setting_kind endpoint_kind = { SHAPE_TEXT, sizeof(char *), parse_endpoint,
	                                    .conceal = conceal_url };
const struct setting_kind integration_key_kind = { SHAPE_TEXT, sizeof(char *), parse_integration_key,
	                                           .conceal = conceal_key };
const struct setting_kind headers_kind = { SHAPE_STRINGS, sizeof(struct string_list), parse_header,
	                                   .append = append_header, .conceal = conceal_header };
const struct setting_kind command_kind = { SHAPE_STRINGS, sizeof(struct string_list), parse_command,
	                                   .append = append_word };
const struct setting_kind signal_kind = { SHAPE_WORD, sizeof(int), parse_signal, format_signal };
const struct setting_kind cap_kind = { SHAPE_WORD, sizeof(struct cap), parse_cap, format_cap };
