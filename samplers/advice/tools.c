/* The footprints are what bench/advice_cost.py measures on heaps of the smallest objects, rounded up. */
#include "samplers/advice/tools.h"

#include "lib/base/units.h"

#define PRIVATE_DIRECTORY "\"$(mktemp -d {tmp}/memfloor.XXXXXX)\""
/* jcmd is a JVM too, and in a container it shares the limit. */
#define JCMD_BYTES (64 * MIB)

/* HotSpot creates the file with mode 600, and refuses one that exists. */
const struct tool jvm_heap_dump = {
	.name = "A heap dump",
	.purpose = "To see what holds them, take a heap dump and open it in a heap analyser",
	.command = "jcmd {pid} GC.heap_dump {tmp}/heap-{pid}.hprof",
	.effect = "stops the JVM",
	.footprint = { JCMD_BYTES, 0.5, 16 * MIB, 2 },
	.pause_s_per_byte = 20.0 / GIB,
	.is_live = true,
};

const struct tool jvm_class_loaders = {
	.name = "A list of class loaders",
	.purpose = "To see what loads the classes, run",
	.command = "jcmd {pid} VM.classloader_stats",
	.effect = "stops the JVM while it counts the classes",
	.footprint = { JCMD_BYTES },
	.is_live = true,
};

/* With a listener, jcmd sends no SIGQUIT, which would end a program that embeds the JVM. */
const struct tool jvm_native_memory = {
	.name = "Native memory tracking",
	.purpose = "For the JVM's own breakdown, restart it with -XX:NativeMemoryTracking=summary "
		   "-XX:+StartAttachListener and run",
	.command = "jcmd NEW_PID VM.native_memory summary",
	.effect = "needs a restart and slows native allocations",
	.footprint = { JCMD_BYTES, 0.1 },
};

/* Not a heap snapshot, which takes several times the heap, and from outside needs the inspector's port. */
const struct tool node_heap_profile = {
	.name = "A heap profile",
	.purpose = "A heap profile shows which functions allocated the live objects. SIGUSR2 ends the "
		   "process and writes one for Chrome's DevTools, if you restart it as",
	.command = "node --heap-prof --heap-prof-dir=" PRIVATE_DIRECTORY " --import "
		   "'data:text/javascript,process.on(\"SIGUSR2\",()=>process.exit())' SCRIPT",
	.effect = "needs a restart",
	.footprint = { 32 * MIB, 0.1, 16 * MIB },
};

/* Not `memray attach`, which by its own manual can crash or deadlock the process. */
const struct tool python_memray = {
	.name = "Tracing with memray",
	.purpose = "memray shows which lines of Python allocate, in a flame graph once SIGINT ends the "
		   "process. Install it, and restart the process as",
	.command = "d=" PRIVATE_DIRECTORY
		   "; memray run --aggregate --trace-python-allocators -o $d/leak.bin SCRIPT; "
		   "memray flamegraph --leaks $d/leak.bin",
	.effect = "needs a restart and can make it many times slower",
	.footprint = { 64 * MIB, 5, 64 * MIB },
};

const struct tool ruby_object_dump = {
	.name = "Tracing its objects",
	.purpose = "To have each SIGUSR2 write the live objects and their source lines to heap.json, restart "
		   "it as",
	.command = "ruby -robjspace -robjspace/trace -e 'dir = ARGV.shift; trap(:USR2) { GC.start; "
		   "File.open(\"#{dir}/heap.json\", \"w\") { |f| ObjectSpace.dump_all(output: f) } }; "
		   "load($0 = ARGV.shift)' " PRIVATE_DIRECTORY " SCRIPT",
	.effect = "needs a restart, can make it several times slower, and stops it at each dump",
	.footprint = { 16 * MIB, 3, 16 * MIB, 5 },
	.pause_s_per_byte = 30.0 / GIB,
};

/* The profile and Xdebug's memory grow with every call, so only a copy that is cut short has a bound. */
const struct tool php_xdebug = {
	.name = "Profiling with Xdebug",
	.purpose = "For each function's memory, install Xdebug and run a test copy as",
	.command = "XDEBUG_MODE=profile prlimit --fsize=134217728 --core=0 php -d xdebug.use_compression=0 "
		   "-d xdebug.output_dir=" PRIVATE_DIRECTORY " SCRIPT",
	.effect = "runs a copy that can be many times slower and is killed when its file is full",
	.footprint = { 1 * GIB, 1, 128 * MIB },
};
