/* memfloor-webhook: makes one HTTP POST, so that libcurl and a server's replies stay out of the agent.
 * It reads {"url", "headers", "ca_file", "body"} and writes one line, which never repeats any of them or the
 * reply. A second line has the seconds for which the server wants no more. */
#include "lib/base/exit.h"
#include "lib/helper/subprocess.h"
#include "lib/render/json.h"

#include <curl/curl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum { TOO_MANY_REQUESTS = 429, DEFAULT_PAUSE_S = 30, LONGEST_PAUSE_S = 900 };

/* A reply can quote the URL or a key, so only these words of Slack's and PagerDuty's are passed on. */
static const char *const KNOWN_REASONS[] = { "action_prohibited",
	                                     "channel_is_archived",
	                                     "channel_not_found",
	                                     "invalid_blocks",
	                                     "invalid_payload",
	                                     "invalid_token",
	                                     "no_service",
	                                     "no_team",
	                                     "team_disabled",
	                                     "Invalid routing key",
	                                     NULL };

/* The start of the server's reply. */
struct reply {
	char text[1024];
	size_t length;
};

static size_t keep_start(char *bytes, size_t size, size_t count, // NOLINT(readability-non-const-parameter)
                         void *context)
{
	struct reply *reply = context;
	size_t kept = MIN(size * count, sizeof reply->text - 1 - reply->length);
	memcpy(reply->text + reply->length, bytes, kept);
	reply->length += kept;
	return size * count;
}

static struct curl_slist *list_headers(const json_t *given)
{
	/* An empty Expect spares a round trip that some servers never finish. */
	struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
	bool has_type = false;
	for (size_t i = 0; i < json_array_size(given); i++) {
		const char *header = json_string_value(json_array_get(given, i));
		if (!header)
			continue;
		has_type |= strncasecmp(header, "Content-Type:", strlen("Content-Type:")) == 0;
		headers = curl_slist_append(headers, header);
	}
	return has_type ? headers : curl_slist_append(headers, "Content-Type: application/json");
}

/* A connector of Teams answers 200 whatever happens, and has the real status in its text. */
static long status_of(CURL *curl, const struct reply *reply)
{
	static const char failure[] = "Microsoft Teams endpoint returned HTTP error ";
	const char *wrapped = strstr(reply->text, failure);
	long status = 0;
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	return wrapped && status / 100 == 2 ? strtol(wrapped + strlen(failure), NULL, 10) : status;
}

static long pause_seconds(CURL *curl, long status)
{
	curl_off_t asked = 0;
#if LIBCURL_VERSION_NUM >= 0x074200
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &asked);
#endif
	if (asked > 0 && status >= 400)
		return (long)MIN(asked, LONGEST_PAUSE_S);
	return status == TOO_MANY_REQUESTS ? DEFAULT_PAUSE_S : 0;
}

static const char *reason_of(long status, const struct reply *reply)
{
	for (const char *const *reason = KNOWN_REASONS; status >= 400 && *reason; reason++)
		if (strstr(reply->text, *reason))
			return *reason;
	return status == TOO_MANY_REQUESTS ? "too many requests" : NULL;
}

/* curl's detailed message can quote the URL, so only its fixed ones are used. */
static int report(CURL *curl, CURLcode result, const struct reply *reply)
{
	long status = status_of(curl, reply), cause = 0;
	bool was_accepted = status / 100 == 2;
	if (!was_accepted && result != CURLE_OK) {
		curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
		printf("%s%s%s\n", curl_easy_strerror(result), cause ? ": " : "",
		       cause ? strerror((int)cause) : "");
		long sent_bytes = 0;
		curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
		return sent_bytes ? EXIT_FAILURE : HELPER_EXIT_DECLINED;
	}
	const char *reason = reason_of(status, reply);
	printf("the server answered %ld", status);
	if (reason)
		printf(" (%s)", reason);
	printf("%s\n%ld\n", status / 100 == 3 ? ", and redirects are not followed" : "",
	       pause_seconds(curl, status));
	return was_accepted ? EXIT_SUCCESS : status < 500 ? HELPER_EXIT_DECLINED : EXIT_FAILURE;
}

static int post(CURL *curl, const json_t *request)
{
	struct curl_slist *headers = list_headers(json_object_get(request, "headers"));
	const char *ca_file = json_text_at(request, "ca_file", NULL);
	curl_easy_setopt(curl, CURLOPT_URL, json_text_at(request, "url", ""));
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json_text_at(request, "body", ""));
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "memfloor/" PACKAGE_VERSION);
	struct reply reply = { 0 };
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_start);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
	/* Teams may compress its reply unasked. */
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
	if (ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	int status = report(curl, curl_easy_perform(curl), &reply);
	curl_slist_free_all(headers);
	return status;
}

int main(int argc, char **argv)
{
	SCOPED_JSON *request = argc == 1 ? json_loadf(stdin, 0, NULL) : NULL;
	if (!json_is_object(request)) {
		fputs("memfloord starts this program. Use 'memfloor test-alert'.\n", stderr);
		return EXIT_USAGE;
	}
	CURL *curl = curl_easy_init();
	if (!curl) {
		puts("libcurl could not be started");
		return EXIT_FAILURE;
	}
	int status = post(curl, request);
	curl_easy_cleanup(curl);
	curl_global_cleanup();
	return status;
}
