#include "collectors/pmc/hypervisor.h"
#include "collectors/pmc/online.h"
#include "collectors/pmc/pmus.h"
#include "collectors/pmc/process_counters.h"
#include "lib/base/file.h"
#include "tests/unit/scratch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MS UINT64_C(1000000)
#define PMUS "bus/event_source/devices/"
#define DMI "class/dmi/id/"

/* A pipe stands in for the kernel, which multiplexes only real hardware. */
static enum counter_progress update(struct perf_counter *counter, struct perf_reading reading,
                                    int64_t passed_ms)
{
	int ends[2];
	assert_int_equal(pipe(ends), 0);
	SCOPED_FD from = counter->fd = ends[0];
	SCOPED_FD to = ends[1];
	assert_int_equal(file_write_all(to, &reading, sizeof reading), 0);
	return perf_counter_update(counter, passed_ms);
}

static void each_interval_is_scaled_by_its_running_time(void **state)
{
	struct perf_counter counter = { 0 };
	assert_int_equal(update(&counter, (struct perf_reading){ 100, 1000 * MS, 250 * MS }, 1000),
	                 COUNTER_RAN);
	assert_int_equal(counter.total, 400);
	assert_int_equal(update(&counter, (struct perf_reading){ 110, 2000 * MS, 1250 * MS }, 1001),
	                 COUNTER_RAN);
	assert_int_equal(counter.total, 410);
}

static void no_running_time_is_unknown_and_is_made_up_later(void **state)
{
	struct perf_counter counter = { 0 };
	assert_int_equal(update(&counter, (struct perf_reading){ 0, 1000 * MS, 0 }, 1000), COUNTER_WAITED);
	assert_int_equal(update(&counter, (struct perf_reading){ 50, 2000 * MS, 1000 * MS }, 1000),
	                 COUNTER_RAN);
	assert_int_equal(counter.total, 100);
}

static void a_counter_that_fell_behind_the_clock_has_stopped(void **state)
{
	struct perf_counter counter = { 0 };
	assert_int_equal(update(&counter, (struct perf_reading){ 70, 700 * MS, 700 * MS }, 1000),
	                 COUNTER_STOPPED);
	assert_int_equal(counter.total, 70);
}

static int64_t estimate(struct perf_reading big, struct perf_reading little)
{
	struct perf_reading sum = { 0 };
	thread_readings_add(&sum, (struct perf_reading[]){ big, little }, 2);
	return thread_readings_estimate(sum);
}

static void a_thread_on_two_kinds_of_core_is_counted_once(void **state)
{
	assert_int_equal(
		estimate((struct perf_reading){ 900, 1000, 300 }, (struct perf_reading){ 700, 1000, 700 }),
		1600);
	assert_int_equal(
		estimate((struct perf_reading){ 0, 1000, 0 }, (struct perf_reading){ 700, 1000, 1000 }), 700);
	assert_int_equal(
		estimate((struct perf_reading){ 450, 1000, 150 }, (struct perf_reading){ 350, 1000, 350 }),
		1600);
}

static void a_sleeping_thread_counts_nothing_but_a_starved_one_is_unknown(void **state)
{
	struct perf_reading asleep = { 0 }, starved = { 0, 1000, 0 };
	assert_int_equal(estimate(asleep, asleep), 0);
	assert_true(estimate(starved, starved) == UNKNOWN);
}

static bool has_variant(const struct event_variants *variants, uint32_t type, uint64_t config)
{
	for (size_t i = 0; i < variants->count; i++)
		if (variants->items[i].type == type && variants->items[i].config == config)
			return true;
	return false;
}

static const struct perf_event_attr instructions = { PERF_TYPE_HARDWARE,
	                                             .config = PERF_COUNT_HW_INSTRUCTIONS };

static void intels_hybrid_pmus_are_named_in_the_config(void **state)
{
	SCOPED_FD sys = directory_open(AT_FDCWD, *state);
	put_text(sys, PMUS "uncore_imc_0/type", "12\n");
	put_text(sys, PMUS "uncore_imc_0/cpumask", "0\n");
	put_text(sys, PMUS "cpu_core/type", "4\n");
	put_text(sys, PMUS "cpu_core/cpus", "0-15\n");
	struct event_variants variants = pmus_event_variants(sys, &instructions);
	assert_true(variants.count == 1 && has_variant(&variants, PERF_TYPE_HARDWARE, 1));

	put_text(sys, PMUS "cpu_atom/type", "8\n");
	put_text(sys, PMUS "cpu_atom/cpus", "16-23\n");
	variants = pmus_event_variants(sys, &instructions);
	assert_int_equal(variants.count, 2);
	assert_true(has_variant(&variants, PERF_TYPE_HARDWARE, 0x400000001));
	assert_true(has_variant(&variants, PERF_TYPE_HARDWARE, 0x800000001));
	struct perf_event_attr faults = perf_page_faults(), raw = { PERF_TYPE_RAW, .config = 0x412e };
	assert_int_equal(pmus_event_variants(sys, &faults).count, 1);
	assert_int_equal(pmus_event_variants(sys, &raw).count, 0);
}

static void arms_pmus_are_opened_by_their_own_codes(void **state)
{
	SCOPED_FD sys = directory_open(AT_FDCWD, *state);
	put_text(sys, PMUS "armv8_cortex_a55/type", "9\n");
	put_text(sys, PMUS "armv8_cortex_a55/cpus", "0-3\n");
	put_text(sys, PMUS "armv8_cortex_a55/events/inst_retired", "event=0x0008\n");
	put_text(sys, PMUS "armv8_cortex_a76/type", "10\n");
	put_text(sys, PMUS "armv8_cortex_a76/cpus", "4-7\n");
	put_text(sys, PMUS "armv8_cortex_a76/events/inst_retired", "event=0x0008\n");
	struct event_variants variants = pmus_event_variants(sys, &instructions);
	assert_true(variants.count == 2 && has_variant(&variants, 9, 8) && has_variant(&variants, 10, 8));
}

static void the_online_cpus_follow_the_kernels_list(void **state)
{
	SCOPED_FD sys = directory_open(AT_FDCWD, *state);
	struct online_cpus cpus = { 0 };
	assert_true(online_cpus_update(&cpus, sys));
	assert_int_equal(cpus.count, sysconf(_SC_NPROCESSORS_CONF));
	put_text(sys, "devices/system/cpu/online", "0-2,5,190-191\n");
	assert_true(online_cpus_update(&cpus, sys));
	assert_false(online_cpus_update(&cpus, sys));
	assert_int_equal(cpus.count, 6);
	assert_memory_equal(cpus.items, ((int[]){ 0, 1, 2, 5, 190, 191 }), 6 * sizeof(int));
	put_text(sys, "devices/system/cpu/online", "1,0-99999999999999999999,3-\n");
	assert_true(online_cpus_update(&cpus, sys) && cpus.count == 1);
	online_cpus_free(&cpus);
}

static void a_guest_is_told_by_its_firmware(void **state)
{
	static const struct machine {
		const char *vendor, *product, *board;
		bool is_guest;
	} machines[] = {
		{ "Ampere(R)\n", "Mt. Jade\n", "", false },
		{ "Amazon EC2\n", "c7g.metal\n", "", false },
		{ "Amazon EC2\n", "r8g.metal-24xl\n", "", false },
		{ "", "", "raspberrypi,5-model-b", false },
		{ "Amazon EC2\n", "c7g.large\n", "", true },
		{ "Google\n", "Google Compute Engine\n", "", true },
		{ "QEMU\n", "KVM Virtual Machine\n", "", true },
		{ "", "", "linux,dummy-virt", true },
	};
	SCOPED_FD root = directory_open(AT_FDCWD, *state);
	put_text(root, "cpuinfo", "processor\t: 0\nFeatures\t: fp asimd evtstrm\n");
	for (const struct machine *machine = machines; machine < machines + ARRAY_SIZE(machines); machine++) {
		put_text(root, DMI "sys_vendor", machine->vendor);
		put_text(root, DMI "product_name", machine->product);
		put_text(root, "firmware/devicetree/base/compatible", machine->board);
		assert_int_equal(hypervisor_is_present(root, root), machine->is_guest);
	}
}

static void an_unknown_vendors_guest_is_told_by_smbios_or_acpi(void **state)
{
	SCOPED_FD root = directory_open(AT_FDCWD, *state);
	char bios[0x1a] = { [1] = sizeof bios, [0x13] = 0x0d }, fadt[276] = "FACP";
	put_bytes(root, "firmware/dmi/entries/0-0/raw", bios, sizeof bios);
	put_bytes(root, "firmware/acpi/tables/FACP", fadt, sizeof fadt);
	assert_false(hypervisor_is_present(root, root));
	bios[0x13] |= 0x10;
	put_bytes(root, "firmware/dmi/entries/0-0/raw", bios, sizeof bios);
	assert_true(hypervisor_is_present(root, root));
	bios[1] = 0x12; /* an old table, where that byte is text */
	put_bytes(root, "firmware/dmi/entries/0-0/raw", bios, sizeof bios);
	assert_false(hypervisor_is_present(root, root));
	memcpy(fadt + 268, "QEMU", sizeof "QEMU");
	put_bytes(root, "firmware/acpi/tables/FACP", fadt, sizeof fadt);
	assert_true(hypervisor_is_present(root, root));
}

static void a_ratio_needs_both_of_its_counts(void **state)
{
	struct pmc pmcs[] = { { "LLC-load-misses", 12000 },
		              { "cache-misses", 90000 },
		              { "CPU-cycles", 4000000 },
		              { "instructions", 6000000 },
		              { "dTLB-load-misses", UNKNOWN } };
	struct basic_counts none = { 0 }, counts = basic_counts_of(pmcs, ARRAY_SIZE(pmcs));
	struct efficiency_sums sums = { 0 };
	efficiency_add(&sums, counts, none); /* they stepped back */
	efficiency_add(&sums, none, none);
	assert_false(efficiency_is_known(efficiency_of(&sums)));
	efficiency_add(&sums, none, counts);
	struct efficiency efficiency = efficiency_of(&sums);
	assert_true(efficiency.instructions_per_cycle == 1.5 && efficiency.cache_mpki == 2);
	assert_true(isnan(efficiency.tlb_mpki));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_interval_is_scaled_by_its_running_time),
		cmocka_unit_test(no_running_time_is_unknown_and_is_made_up_later),
		cmocka_unit_test(a_counter_that_fell_behind_the_clock_has_stopped),
		cmocka_unit_test(a_thread_on_two_kinds_of_core_is_counted_once),
		cmocka_unit_test(a_sleeping_thread_counts_nothing_but_a_starved_one_is_unknown),
		scratch_test(intels_hybrid_pmus_are_named_in_the_config),
		scratch_test(arms_pmus_are_opened_by_their_own_codes),
		scratch_test(the_online_cpus_follow_the_kernels_list),
		scratch_test(a_guest_is_told_by_its_firmware),
		scratch_test(an_unknown_vendors_guest_is_told_by_smbios_or_acpi),
		cmocka_unit_test(a_ratio_needs_both_of_its_counts),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
