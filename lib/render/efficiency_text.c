#include "lib/render/efficiency_text.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/units.h"

#include <inttypes.h>

static void tell(struct section *section, const char *whose, struct efficiency efficiency)
{
	SCOPED_BUFFER misses = { 0 }, text = { 0 };
	if (!isnan(efficiency.cache_mpki))
		buffer_printf(&misses, "%.2f cache", efficiency.cache_mpki);
	if (!isnan(efficiency.tlb_mpki))
		buffer_printf(&misses, "%s%.2f TLB", misses.length ? " and " : "", efficiency.tlb_mpki);
	if (!isnan(efficiency.instructions_per_cycle))
		buffer_printf(&text, "%.2f instructions a cycle", efficiency.instructions_per_cycle);
	if (misses.length)
		buffer_printf(&text, "%s%s misses in 1,000 instructions", text.length ? "; " : "",
		              misses.data);
	if (text.length)
		section_add(section, LINE_TEXT, "%s: %s.", whose, text.data);
}

static void tell_process(struct section *section, const struct inspection *inspection)
{
	struct unit_text span = seconds_format(inspection->counted_seconds);
	SCOPED char *whose = inspection->counted_threads < MAX_COUNTED_THREADS
	                             ? xasprintf("The process, over %s", span.text)
	                             : xasprintf("Its %" PRId64 " busiest threads, over %s",
	                                         inspection->counted_threads, span.text);
	tell(section, whose, inspection->efficiency);
}

void efficiency_tell(struct section_list *account, const struct incident *incident,
                     struct onset_efficiency host)
{
	bool has_own = incident->inspection && efficiency_is_known(incident->inspection->efficiency);
	if (!has_own && !efficiency_is_known(host.since))
		return;
	struct section *section = account_add(account, SECTION_COUNTERS, "Hardware counters");
	if (has_own)
		tell_process(section, incident->inspection);
	tell(section, "The host, since the onset", host.since);
	tell(section, "The host, before it", host.before);
	struct section **last = &account->items[account->count - 1];
	if (account->count > 1 && last[-1]->kind == SECTION_NEXT) {
		last[0] = last[-1];
		last[-1] = section;
	}
}
