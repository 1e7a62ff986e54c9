#include "agent/web/page.h"

#include "lib/base/alloc.h"
#include "lib/base/embed.h"
#include "lib/base/text.h"
#include "lib/render/json.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

EMBED(page_html, "agent/web/page.html");
EMBED(page_css, "agent/web/page.css");
EMBED(page_js, "agent/web/page.js");

const struct page_file *page_find(const char *path)
{
	static const struct page_file files[] = {
		{ "/", "text/html; charset=utf-8", page_html },
		{ "/page.css", "text/css; charset=utf-8", page_css },
		{ "/page.js", "text/javascript; charset=utf-8", page_js },
	};
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (text_equal(files[i].path, path))
			return &files[i];
	return NULL;
}

/* With no "<" in it, no name can end the element that holds it. */
static void append_data(struct buffer *out, const json_t *bundle)
{
	SCOPED char *text = json_format(bundle);
	const char *rest = text;
	for (const char *bracket; (bracket = strchr(rest, '<')); rest = bracket + 1) {
		buffer_append(out, rest, (size_t)(bracket - rest));
		buffer_puts(out, "\\u003c");
	}
	buffer_puts(out, rest);
}

int page_write_standalone(struct buffer *out, const json_t *bundle, struct error *err)
{
	uint64_t random[2];
	if (getrandom(random, sizeof random, 0) != sizeof random)
		return error_system(err, -errno, "drawing a random number");
	SCOPED char *nonce = xasprintf("%016" PRIx64 "%016" PRIx64, random[0], random[1]);
	buffer_append(out, page_html, (size_t)(strstr(page_html, "<!-- files -->") - page_html));
	buffer_printf(out,
	              "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	              "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; base-uri 'none'; "
	              "form-action 'none'\">\n",
	              nonce, nonce);
	buffer_printf(out, "<style nonce=\"%s\">%s</style>\n", nonce, page_css);
	buffer_puts(out, "<script type=\"application/json\" id=\"bundle\">");
	append_data(out, bundle);
	buffer_printf(out, "</script>\n<script nonce=\"%s\">%s</script>\n", nonce, page_js);
	buffer_puts(out, strstr(page_html, "</head>"));
	return 0;
}
