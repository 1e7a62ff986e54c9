/* Leads the libraries of the portable tarball to the data that it carries. Each function here stands in front
 * of a library's own. A variable of the environment is set only during one call, which memfloor makes before
 * it has threads, so no child inherits it. */
#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <iconv.h>
#include <libgen.h>
#include <limits.h>
#include <locale.h>
#include <magic.h>
#include <ncurses.h>
#include <nss.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FROM(library, function) ((__typeof__(function) *)dlsym(library, #function))

struct path {
	char text[64];
};

/* By way of a descriptor, because these libraries would split the folder's name at a colon. */
static struct path carried(const char *name)
{
	static int folder_fd = -1;
	char self[PATH_MAX] = "";
	if (folder_fd < 0 && readlink("/proc/self/exe", self, sizeof self - 1) > 0)
		folder_fd = open(dirname(self), O_PATH | O_CLOEXEC);
	struct path path;
	snprintf(path.text, sizeof path.text, "/proc/self/fd/%d/data/%s", folder_fd, name);
	return path;
}

struct variable {
	const char *name;
	char *earlier;
};

static struct variable point_at(const char *name, const char *folder)
{
	const char *earlier = getenv(name);
	struct variable variable = { name, earlier ? strdup(earlier) : NULL };
	setenv(name, carried(folder).text, 1);
	return variable;
}

static void restore(struct variable *variable)
{
	if (variable->earlier)
		setenv(variable->name, variable->earlier, 1);
	else
		unsetenv(variable->name);
	free(variable->earlier);
}

#define SCOPED_VARIABLE __attribute__((cleanup(restore))) struct variable

/* The host's nsswitch.conf can name modules, which are made for another C library. */
__attribute__((constructor)) static void use_only_built_in_name_services(void)
{
	__nss_configure_lookup("hosts", "files dns");
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
}

static bool user_wants_utf8(void)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };
	for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
		const char *name = getenv(variables[i]);
		if (name && *name)
			return strcasestr(name, "utf-8") || strcasestr(name, "utf8");
	}
	return false;
}

/* memfloor takes only the character set from the locale. */
char *setlocale(int category, const char *locale)
{
	if (category != LC_CTYPE || !locale || *locale)
		return FROM(RTLD_NEXT, setlocale)(category, locale);
	SCOPED_VARIABLE locales = point_at("LOCPATH", "locale");
	SCOPED_VARIABLE converters = point_at("GCONV_PATH", "gconv");
	/* The first converter that is opened settles where all are sought. */
	iconv_t first = iconv_open("UTF-8", "ASCII");
	if (first != (iconv_t)-1)
		iconv_close(first);
	return FROM(RTLD_NEXT, setlocale)(category, user_wants_utf8() ? "C.UTF-8" : "C");
}

SCREEN *newterm(const char *type, FILE *out, FILE *in)
{
	SCREEN *screen = FROM(RTLD_NEXT, newterm)(type, out, in);
	if (screen)
		return screen;
	SCOPED_VARIABLE descriptions = point_at("TERMINFO", "terminfo");
	return FROM(RTLD_NEXT, newterm)(type, out, in);
}

/* The database's format changes with the library's version, so the host's is never used. */
int magic_load(magic_t magic, const char *path)
{
	return FROM(RTLD_NEXT, magic_load)(magic, path ? path : carried("magic.mgc").text);
}

/* The host's authorities come first, since it may trust more of them, or fewer. */
CURL *curl_easy_init(void)
{
	static const char *const bundles[] = { "/etc/ssl/certs/ca-certificates.crt",
		                               "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		                               "/etc/ssl/cert.pem", NULL };
	const char *const *bundle = bundles;
	while (*bundle && access(*bundle, F_OK) != 0)
		bundle++;
	/* In the sampler it was loaded by libdebuginfod, where RTLD_NEXT does not look. */
	void *library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY);
	CURL *curl = FROM(library, curl_easy_init)();
	if (curl) {
		FROM(library, curl_easy_setopt)
		(curl, CURLOPT_CAINFO, *bundle ? *bundle : carried("ca-certificates.crt").text);
		FROM(library, curl_easy_setopt)(curl, CURLOPT_CAPATH, NULL);
	}
	return curl;
}
