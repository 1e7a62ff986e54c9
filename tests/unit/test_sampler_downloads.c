#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "samplers/target/debug_cache.h"
#include "samplers/target/debuginfod.h"
#include "tests/unit/scratch.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static void expect_urls(int etc_fd, const char *expected)
{
	SCOPED char *urls = debuginfod_configured_urls(etc_fd);
	assert_string_equal(urls ? urls : "none", expected);
}

static void a_server_that_every_login_is_given_is_not_configured(void **state)
{
	SCOPED_FD etc_fd = directory_open(AT_FDCWD, *state);
	put_text(etc_fd, "debuginfod/elfutils.urls", "https://listed.invalid/\n");
	put_text(etc_fd, "profile.d/debuginfod.sh", "DEBUGINFOD_URLS=\"https://scripted.invalid\"\n");
	unsetenv("MEMFLOOR_DEBUGINFOD_URLS");
	unsetenv("DEBUGINFOD_URLS");
	expect_urls(etc_fd, "none");
	setenv("DEBUGINFOD_URLS", "https://listed.invalid/ https://scripted.invalid ", true);
	expect_urls(etc_fd, "none");
	setenv("DEBUGINFOD_URLS", "https://listed.invalid/ http://own.invalid", true);
	expect_urls(etc_fd, "http://own.invalid");
	setenv("MEMFLOOR_DEBUGINFOD_URLS", "https://listed.invalid/", true);
	expect_urls(etc_fd, "https://listed.invalid/");
	setenv("MEMFLOOR_DEBUGINFOD_URLS", "", true);
	expect_urls(etc_fd, "none");
}

static void put_five_bytes(int cache_fd, const char *path, time_t used)
{
	put_text(cache_fd, path, "12345");
	assert_int_equal(utimensat(cache_fd, path, (struct timespec[]){ { used }, { used } }, 0), 0);
}

static void the_cache_loses_what_was_used_longest_ago(void **state)
{
	SCOPED_FD cache_fd = directory_open(AT_FDCWD, *state);
	put_five_bytes(cache_fd, "a/debuginfo", 3000);
	put_five_bytes(cache_fd, "b/debuginfo", 1000);
	put_five_bytes(cache_fd, "c/debuginfo", 2000);
	debug_cache_trim(*state, 10);
	assert_int_equal(faccessat(cache_fd, "a/debuginfo", F_OK, 0), 0);
	assert_int_equal(faccessat(cache_fd, "b/debuginfo", F_OK, 0), -1);
	assert_int_equal(faccessat(cache_fd, "c/debuginfo", F_OK, 0), 0);
}

static void a_cache_that_others_can_write_to_is_refused(void **state)
{
	setenv("CACHE_DIRECTORY", *state, true);
	SCOPED char *path = debug_cache_make();
	assert_non_null(path);
	assert_int_equal(chmod(path, 0777), 0);
	assert_null(debug_cache_make());
}

static void a_silent_server_uses_up_the_time_for_all_files(void **state)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	SCOPED_FD server = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(bind(server, (struct sockaddr *)&address, sizeof address), 0);
	assert_int_equal(listen(server, 1), 0);
	assert_int_equal(getsockname(server, (struct sockaddr *)&address, &(socklen_t){ sizeof address }), 0);
	SCOPED char *url = xasprintf("http://127.0.0.1:%d", ntohs(address.sin_port));
	setenv("no_proxy", "*", true);
	struct debuginfod client = { url, *state, .left_ms = 300 };
	assert_int_equal(debuginfod_fetch(&client, (const unsigned char *)"12345678", 8), -1);
	assert_true(client.left_ms <= 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_server_that_every_login_is_given_is_not_configured),
		scratch_test(the_cache_loses_what_was_used_longest_ago),
		scratch_test(a_cache_that_others_can_write_to_is_refused),
		scratch_test(a_silent_server_uses_up_the_time_for_all_files),
	};
	return cmocka_run_group_tests_name("sampler_downloads", tests, NULL, NULL);
}
