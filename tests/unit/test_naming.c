#include "collectors/naming/naming.h"
#include "collectors/naming/program.h"
#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/units.h"
#include "tests/unit/unit.h"

#include <stdio.h>

static void expect(char *(*name)(const char *), const char *cgroup_file, const char *expected)
{
	SCOPED char *found = name(cgroup_file);
	assert_string_equal(found ? found : "none", expected);
}

static void the_hierarchy_that_owns_memory_is_found(void **state)
{
	expect(naming_memory_cgroup, "0::/a/b\n", "/a/b");
	expect(naming_memory_cgroup, "1:name=systemd:/s\n0::/v2\n", "/v2");
	expect(naming_memory_cgroup, "5:cpu,memory:/v1:x\n0::/v2\n", "/v1:x");
	expect(naming_memory_cgroup, "5:name=memory:/no\nnonsense\n", "none");
	expect(naming_memory_cgroup, "", "none");
}

static void a_cgroup_lies_within_itself_and_its_ancestors(void **state)
{
	assert_true(cgroup_is_within("/a/b", "/a/b") && cgroup_is_within("/a/b", "/a") &&
	            cgroup_is_within("/a/b", "/"));
	assert_false(cgroup_is_within("/ab", "/a") || cgroup_is_within("/a", "/a/b"));
}

static void a_unit_is_what_survives_a_restart(void **state)
{
	expect(naming_unit, "0::/system.slice/nginx.service\n", "nginx.service");
	expect(naming_unit, "4:memory:/\n1:name=systemd:/system.slice/udev.service/worker\n", "udev.service");
	expect(naming_unit, "0::/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service",
	       "sync.service");
	expect(naming_unit, "0::/system.slice/x.slice/postgresql@15-main.service",
	       "postgresql@15-main.service");
	expect(naming_unit, "0::/system.slice/x.slice/sshd@3-10.0.0.1:22-10.0.0.2:5555.service",
	       "sshd@.service");
	expect(naming_unit, "0::/system.slice/run-u42.service", "none");
	expect(naming_unit, "0::/user.slice/user-0.slice/session-4.scope", "none");
	expect(naming_unit, "0::/system.slice/containerd.service/pod0123456789abcdef0123", "none");
}

/* Words are separated by bars. No file can be seen. */
static struct identity named(const char *executable, const char *words)
{
	static char program[64];
	char arguments[256];
	snprintf(arguments, sizeof arguments, "%s|", words);
	size_t length = strlen(arguments);
	for (char *bar = arguments; (bar = memchr(bar, '|', length - (size_t)(bar - arguments)));)
		*bar = '\0';
	struct identity identity = { .program = program };
	SCOPED char *name =
		program_name(&(struct invocation){ NULL, executable, arguments, length, -1, "" }, &identity);
	snprintf(program, sizeof program, "%s", name);
	return identity;
}

static void an_interpreter_is_named_by_its_script(void **state)
{
	assert_string_equal(named("nginx", "nginx|-c|site.conf").program, "nginx");
	assert_string_equal(named("python3.11", "python|-u|-X|dev|/srv/v12/app.py|--key|s").program,
	                    "app.py");
	assert_string_equal(named("python3", "python|-m|http.server").program, "http.server");
	assert_string_equal(named("java", "java|-cp|a.jar:b.jar|-Dx=y|org.Main|arg").program, "org.Main");
	assert_string_equal(named("java", "java|-jar|/opt/shop.jar").program, "shop.jar");
	assert_string_equal(named("node", "node|-r|dotenv|server.js").program, "server.js");
	assert_string_equal(named("java", "java|@jvm.args|-ea|com.x.Main").program, "com.x.Main");
	assert_string_equal(named("java", "java|@jvm.args|-jar|-Dx=y|shop.war").program, "shop.war");
	assert_string_equal(named("java", "java|--enable-preview|Main").program, "Main");
	assert_string_equal(named("java", "java|-p|mods|-m|shop/com.x.Main").program, "com.x.Main");
	assert_string_equal(named("java", "java|--module=shop/com.x.Main|secret").program, "com.x.Main");
	assert_string_equal(named("node", "node|--env-file|secret|--|a.mjs").program, "a.mjs");
	assert_string_equal(named("perl", "perl|-i.bak|-Mstrict|-l012|a.pl").program, "a.pl");
	assert_string_equal(named("lua5.4", "lua|-l|mod|a.lua").program, "a.lua");
	assert_string_equal(named("shutdown", "shutdown|now").program, "shutdown");
}

static void code_and_titles_are_never_taken_for_a_name(void **state)
{
	assert_string_equal(named("python3", "python|-c|secret").program, "python3");
	assert_string_equal(named("bash", "bash|-ec|secret").program, "bash");
	assert_string_equal(named("perl", "perl|-|secret").program, "perl");
	assert_string_equal(named("ruby", "puma 6 (tcp://user:secret@host)||").program, "ruby");
}

static void a_word_without_evidence_is_no_name(void **state)
{
	assert_string_equal(named("python3", "python|secret").program, "python3");
	assert_string_equal(named("python3", "python|-m|user:secret@host").program, "python3");
	assert_string_equal(named("python3", "python|-Z|secret.py").program, "python3");
	assert_string_equal(named("node", "node|--new-option|secret|a.js").program, "node");
	assert_string_equal(named("node", "node|--print=1|secret.js").program, "node");
	assert_string_equal(named("php", "php|--|secret.php").program, "php");
	assert_string_equal(named("tclsh", "tclsh|-x|secret.tcl").program, "tclsh");
	assert_string_equal(named("java", "java|--new-option|secret|Main").program, "java");
	assert_string_equal(named("java", "java|@all.args|-m|secret").program, "java");
	assert_string_equal(named("java", "java|@all.args|eyJh.eyJz.Secret").program, "java");
	assert_string_equal(named("java", "java|@all.args|secret.example.com").program, "java");
	assert_string_equal(named("java", "java|-cp").program, "java");
}

static void a_runtime_is_known_by_its_name_with_any_version(void **state)
{
	assert_int_equal(named("java", "java").runtime, RUNTIME_JVM);
	assert_int_equal(named("nodejs", "nodejs").runtime, RUNTIME_NODE);
	assert_int_equal(named("python3.11", "python").runtime, RUNTIME_CPYTHON);
	assert_int_equal(named("python3-config", "python").runtime, RUNTIME_NATIVE);
	assert_int_equal(named("3.11", "3.11").runtime, RUNTIME_NATIVE);
}

static void interpreters_are_known_as_distributions_name_them(void **state)
{
	static const char *const names[RUNTIME_COUNT] = {
		[RUNTIME_NODE] = "node-22 node22 nodejs-20",
		[RUNTIME_CPYTHON] =
			"platform-python platform-python3.6 platform-python3.6m python3.13t python3.6dm "
			"python3.11-dbg pypy3.9-c",
		[RUNTIME_RUBY] = "ruby-mri ruby3.1 ruby3.4-mri",
		[RUNTIME_PHP] = "php-8.3 php83 zts-php",
		[RUNTIME_PERL] = "perl5.36.0 perl5.36-x86_64-linux-gnu",
		[RUNTIME_LUA] = "lua-5.1 luajit-2.1.0-beta3",
		[RUNTIME_NATIVE] =
			"node- node-exporter node_exporter node-22-proxy node2vec noded python3.6m-config "
			"php-fpm8.2 sha1sum sh4d0w -1 -",
	};
	for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		SCOPED char *list = names[runtime] ? xstrdup(names[runtime]) : NULL;
		for (char *rest = list, *name; (name = strsep(&rest, " "));)
			if (runtime_of_program(name) != runtime)
				fail_msg("%s is not %s", name, runtime_names[runtime]);
	}
	assert_string_equal(named("platform-python3.6", "python|-Es|/srv/tuned.py").program, "tuned.py");
	assert_string_equal(named("node-22", "node|server.js").program, "server.js");
	assert_int_equal(named("node-22", "node|--max-old-space-size=64|a.js").heap_limit_bytes, 64 * MIB);
}

static void heap_limits_come_from_the_options_before_the_script(void **state)
{
	assert_int_equal(named("java", "java|-Xmx1g|-Xmx512m|Main|-Xmx9g").heap_limit_bytes, 512 * MIB);
	assert_int_equal(named("java", "java|-XX:MaxHeapSize=1048576|Main").heap_limit_bytes, MIB);
	assert_int_equal(named("node", "node|--max-old-space-size=300|a.js").heap_limit_bytes, 300 * MIB);
	assert_int_equal(named("node", "node|a.js").heap_limit_bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_hierarchy_that_owns_memory_is_found),
		cmocka_unit_test(a_cgroup_lies_within_itself_and_its_ancestors),
		cmocka_unit_test(a_unit_is_what_survives_a_restart),
		cmocka_unit_test(an_interpreter_is_named_by_its_script),
		cmocka_unit_test(code_and_titles_are_never_taken_for_a_name),
		cmocka_unit_test(a_word_without_evidence_is_no_name),
		cmocka_unit_test(a_runtime_is_known_by_its_name_with_any_version),
		cmocka_unit_test(interpreters_are_known_as_distributions_name_them),
		cmocka_unit_test(heap_limits_come_from_the_options_before_the_script),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
