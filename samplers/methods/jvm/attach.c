#include "samplers/methods/jvm/attach.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "samplers/gauges/jvm_flags.h"
#include "samplers/methods/jvm/socket.h"

#include <errno.h>
#include <signal.h>

enum { EARLY_THREADS = 2048 }; /* the JVM's own come first */
enum { DISABLES_ATTACH, REDUCES_SIGNALS };

/* A program that embeds a JVM may have taken the signal for itself, to shut down by. */
static bool has_java_launcher(const struct modules *modules)
{
	struct wanted_symbol launch = { "JLI_Launch" };
	module_find_symbols(modules->items, SHT_DYNSYM, &launch, 1);
	return launch.is_imported || launch.address;
}

/* Java 8 gives its threads no names, but it catches no signal before it is ready for one. */
static bool awaits_dispatcher(const struct target_process *target)
{
	SCOPED_DIR *threads = target_list_threads(target);
	pid_t thread;
	bool has_names = false;
	for (int i = 0; i < EARLY_THREADS && (thread = target_next_thread(threads)); i++) {
		char name[32] = "";
		target_read_thread_file(target, thread, "comm", name, sizeof name);
		/* To fit 15 characters, Java 26 cuts a name in the middle, and earlier ones at the end. */
		if (text_equal(name, "Signal Dispatch\n") || text_equal(name, "Signal ..atcher\n"))
			return false;
		has_names |= text_after(name, "VM Thread") != NULL;
	}
	return has_names;
}

static int check_signal_is_safe(const struct attach_socket *attach, const struct target_layout *layout,
                                const struct modules *modules, const struct module *library,
                                struct error *err)
{
	struct jvm_flag flags[] = {
		[DISABLES_ATTACH] = { "DisableAttachMechanism" }, [REDUCES_SIGNALS] = { "ReduceSignalUsage" }
	};
	__attribute__((cleanup(vmstructs_free))) struct vmstructs vm = { 0 };
	if (vmstructs_read(&vm, attach->target, layout, library, err) == -ENOTSUP)
		return error_set(err, -ENOTSUP, "this JVM is not HotSpot");
	jvm_flags_find(&vm, attach->target, layout, flags, ARRAY_SIZE(flags));
	if (!flags[DISABLES_ATTACH].address || !flags[REDUCES_SIGNALS].address)
		return error_set(err, -EAGAIN, "the JVM's flags cannot be read, so it is not signalled");
	if (flags[DISABLES_ATTACH].is_on)
		return error_set(err, -ENOTSUP, "the JVM runs with -XX:+DisableAttachMechanism");
	if (flags[REDUCES_SIGNALS].is_on)
		return error_set(err, -EAGAIN,
		                 "the JVM has no attach socket, and with -Xrs it cannot be asked for one");
	if (!has_java_launcher(modules))
		return error_set(err, -ENOTSUP,
		                 "a program that embeds a JVM is not signalled; start it with "
		                 "-XX:+StartAttachListener");
	if (!(attach->identity.caught_signals >> (SIGQUIT - 1) & 1) || awaits_dispatcher(attach->target))
		return error_set(err, -EAGAIN, "the JVM is still starting, or does not catch SIGQUIT");
	return 0;
}

int jvm_attach(const struct target_process *target, const struct target_layout *layout,
               const struct modules *modules, const struct module *library, struct error *err)
{
	__attribute__((cleanup(attach_socket_close))) struct attach_socket attach;
	int code = attach_socket_open(&attach, target, err);
	if (code < 0)
		return code;
	if (attach.identity.is_stopped)
		return error_set(err, -EAGAIN, "the JVM is stopped");
	int fd = attach_socket_connect(&attach, err);
	if (fd != -ENOENT)
		return fd;
	code = check_signal_is_safe(&attach, layout, modules, library, err);
	return code < 0 ? code : attach_socket_trigger(&attach, err);
}
