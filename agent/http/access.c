#include "agent/http/access.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <microhttpd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { MIN_TOKEN_LENGTH = 16 };

#define LARGEST_FILE (256 * KIB)
#define BLANKS " \t\r\n"

/* The path is left out of errors, as it may be a secret that was pasted in its place. A pipe would stall
 * sampling, so only a regular file will do. */
static int read_secret(const char *key, const char *path, struct buffer *text, struct error *err)
{
	buffer_clear(text);
	SCOPED_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	struct stat info;
	if (fd < 0 || fstat(fd, &info) != 0)
		return error_system(err, -errno, "opening %s", key);
	if (!S_ISREG(info.st_mode))
		return error_set(err, -EINVAL, "%s: expected a regular file", key);
	int code = file_read_all(fd, text, LARGEST_FILE);
	return code < 0 ? error_system(err, code, "reading %s", key) : 0;
}

static int load_token(struct access *access, const char *path, struct error *err)
{
	SCOPED_BUFFER text = { 0 };
	int code = read_secret("http.token_file", path, &text, err);
	if (code < 0)
		return code;
	const char *start = text.data + strspn(text.data, BLANKS), *end = start;
	while (isascii(*end) && isgraph((unsigned char)*end))
		end++;
	size_t length = (size_t)(end - start);
	if (length < MIN_TOKEN_LENGTH || length > MAX_TOKEN_LENGTH ||
	    end + strspn(end, BLANKS) != text.data + text.length)
		return error_set(err, -EINVAL,
		                 "http.token_file: expected one word of %d to %d ASCII characters, such as "
		                 "`openssl rand -hex 32` prints",
		                 MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH);
	memcpy(access->token, start, length);
	return 0;
}

static int load_pem(const char *key, const char *path, const char *label, char **out, struct error *err)
{
	SCOPED_BUFFER text = { 0 };
	int code = read_secret(key, path, &text, err);
	if (code < 0)
		return code;
	*out = buffer_take(&text);
	SCOPED char *ending = xasprintf("%s-----", label);
	if (!strstr(*out, ending))
		return error_set(err, -EINVAL, "%s: expected a %s in PEM form", key, label);
	if (strstr(*out, "ENCRYPTED PRIVATE KEY") || strstr(*out, "Proc-Type: 4,ENCRYPTED"))
		return error_set(err, -EINVAL, "%s: expected a key without a passphrase", key);
	return 0;
}

__attribute__((format(printf, 2, 0))) static void keep_first_error(void *context, const char *format,
                                                                   va_list args)
{
	struct error *err = context;
	if (!err->message[0])
		vsnprintf(err->message, sizeof err->message, format, args);
	err->message[strcspn(err->message, "\n")] = '\0';
}

static enum MHD_Result answer_nothing(void *context, struct MHD_Connection *connection, const char *path,
                                      const char *method, const char *version, const char *upload,
                                      size_t *upload_size, void **request)
{
	return MHD_NO;
}

/* On a server without a socket, so that a bad pair never takes the place of one that works. */
static int try_tls(const struct access *access, struct error *err)
{
	if (MHD_is_feature_supported(MHD_FEATURE_TLS) != MHD_YES)
		return error_set(err, -ENOTSUP, "http.cert_file: libmicrohttpd was built without TLS");
	struct error tls_error = { 0 };
	// clang-format off
	struct MHD_Daemon *daemon = MHD_start_daemon(MHD_USE_TLS | MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ERROR_LOG, 0,
		NULL, NULL, answer_nothing, NULL,
		MHD_OPTION_EXTERNAL_LOGGER, keep_first_error, &tls_error,
		MHD_OPTION_HTTPS_MEM_CERT, access->certificate,
		MHD_OPTION_HTTPS_MEM_KEY, access->key,
		MHD_OPTION_END);
	// clang-format on
	if (!daemon)
		return error_set(err, -EINVAL, "http.cert_file and http.key_file cannot be used: %s",
		                 tls_error.message);
	MHD_stop_daemon(daemon);
	return 0;
}

int access_load(struct access *access, const struct http_settings *settings, struct error *err)
{
	*access = (struct access){ .public = settings->public };
	if (!settings->cert_file != !settings->key_file)
		return error_set(err, -EINVAL, "expected both http.cert_file and http.key_file, or neither");
	int code = settings->token_file ? load_token(access, settings->token_file, err) : 0;
	if (code < 0 || !settings->cert_file)
		return code;
	code = load_pem("http.cert_file", settings->cert_file, "CERTIFICATE", &access->certificate, err);
	if (code == 0)
		code = load_pem("http.key_file", settings->key_file, "PRIVATE KEY", &access->key, err);
	return code < 0 ? code : try_tls(access, err);
}

void access_set_proc_root(struct access *access, const char *path)
{
	struct statfs info;
	if (statfs(path, &info) == 0 && info.f_type == PROC_SUPER_MAGIC)
		access->proc_root = realpath(path, NULL);
}

void access_free(struct access *access)
{
	free(access->proc_root);
	free(access->certificate);
	free(access->key);
	*access = (struct access){ 0 };
}

bool access_equal(const struct access *a, const struct access *b)
{
	return a->public == b->public && text_equal(a->token, b->token) &&
	       text_equal(a->certificate, b->certificate) && text_equal(a->key, b->key);
}

bool access_accepts(const struct access *access, const char *offered)
{
	if (!offered || !access->token[0])
		return false;
	char padded[sizeof access->token] = { 0 };
	memcpy(padded, offered, strnlen(offered, sizeof padded));
	volatile unsigned char difference = 0;
	for (size_t i = 0; i < sizeof padded; i++)
		difference |= (unsigned char)(padded[i] ^ access->token[i]);
	return difference == 0;
}
