/* memfloor-webhook: makes one HTTP POST, so that libcurl and a server's replies stay out of the agent.
 * It reads {"url", "headers", "ca_file", "body"} and writes one line, which never repeats any of them. */
#include "lib/base/exit.h"
#include "lib/render/json.h"

#include <curl/curl.h>
#include <stdbool.h>
#include <string.h>

static size_t discard(char *bytes, size_t size, size_t count,
                      void *context) // NOLINT(readability-non-const-parameter)
{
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

/* curl's detailed message can quote the URL, so only its fixed ones are used. */
static int report(CURL *curl, CURLcode result)
{
	long status = 0, cause = 0;
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
	bool was_accepted = status / 100 == 2;
	if (was_accepted || result == CURLE_OK)
		printf("the server answered %ld%s\n", status,
		       status / 100 == 3 ? ", and redirects are not followed" : "");
	else
		printf("%s%s%s\n", curl_easy_strerror(result), cause ? ": " : "",
		       cause ? strerror((int)cause) : "");
	return was_accepted ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int post(CURL *curl, const json_t *request)
{
	struct curl_slist *headers = list_headers(json_object_get(request, "headers"));
	const char *ca_file = json_text_at(request, "ca_file", NULL);
	curl_easy_setopt(curl, CURLOPT_URL, json_text_at(request, "url", ""));
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json_text_at(request, "body", ""));
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "memfloor/" PACKAGE_VERSION);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
	if (ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	int status = report(curl, curl_easy_perform(curl));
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
