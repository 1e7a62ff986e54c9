#include "samplers/methods/jvm/findings.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/model/signal.h"
#include "samplers/core/finding.h"

#include <math.h>

enum {
	CLASSES_BY_BYTES = 5,
	CLASSES_BY_INSTANCES = 3,
	MIN_NEW_CLASSES = 40,
	MIN_NEW_BUFFERS = 8,
	MIN_MAJOR_PAUSES = 4
};
static const double MIN_COUNTER_RISE_BYTES = MIB;

bool jvm_has_histograms(const struct jvm_state *jvm)
{
	return jvm && jvm->histograms.taken >= 2;
}

static double span_s(const struct jvm_state *jvm)
{
	return histograms_gain(&jvm->histograms, jvm->histogram_time_s);
}

static bool gains_instances(const struct jvm_state *jvm, const char *name, double least)
{
	const struct class_count *class = histograms_find(&jvm->histograms, name);
	return class && histograms_rise(&jvm->histograms, class->instances, least);
}

bool jvm_gains_direct_buffers(const struct jvm_state *jvm)
{
	return jvm_has_histograms(jvm) && gains_instances(jvm, "java.nio.DirectByteBuffer", MIN_NEW_BUFFERS);
}

static size_t rank_by_instances(const struct histograms *histograms, const struct class_growth *growth,
                                const struct class_count *class)
{
	size_t rank = 0;
	for (size_t i = 0; i < growth->count && rank < CLASSES_BY_INSTANCES; i++)
		rank += histograms_gain(histograms, growth->items[i]->instances) >
		        histograms_gain(histograms, class->instances);
	return rank;
}

static struct java_class_list list_classes(const struct histograms *histograms,
                                           const struct class_growth *growth)
{
	struct java_class_list list = { .is_known = true };
	size_t last = histograms->taken - 1, by_instances = 0;
	for (size_t i = 0; i < growth->count; i++) {
		const struct class_count *class = growth->items[i];
		if (i >= CLASSES_BY_BYTES && class != growth->culprit) {
			if (by_instances == CLASSES_BY_INSTANCES ||
			    rank_by_instances(histograms, growth, class) == CLASSES_BY_INSTANCES)
				continue;
			by_instances++;
		}
		struct java_class *entry = LIST_ADD(&list, java_class);
		entry->name = xstrdup(class->name);
		entry->bytes = class->bytes[last];
		entry->instances = class->instances[last];
		entry->growth_bytes = histograms_gain(histograms, class->bytes);
		entry->growth_instances = histograms_gain(histograms, class->instances);
	}
	return list;
}

static void set_class(struct finding *finding, const struct jvm_state *jvm, const struct class_count *class)
{
	double instances = histograms_gain(&jvm->histograms, class->instances);
	finding->type = xstrdup(class->name);
	finding->reachability = REACHABILITY_RETAINED;
	finding->blocks_per_hour = instances / span_s(jvm) * SECONDS_PER_HOUR;
}

static void add_heap(struct finding_list *findings, const struct jvm_state *jvm,
                     const struct class_growth *growth)
{
	const struct class_count *class = growth->culprit;
	size_t last = jvm->histograms.taken - 1;
	struct finding *finding = finding_add(findings, AREA_HEAP, growth->bytes / span_s(jvm));
	set_class(finding, jvm, class);
	finding->block_bytes = class->bytes[last] / class->instances[last];
	finding->classes = list_classes(&jvm->histograms, growth);
	finding_summarise(finding, "The Java heap grows by %s/h, with instances of %s",
	                  finding_rate_text(finding).text, class->name);
}

/* The collections have unloaded whatever could be. The objects that stand for the classes and their loaders
 * grow too. Gives whether that accounts for the heap. */
static bool add_metaspace(struct finding_list *findings, const struct jvm_state *jvm,
                          const struct class_growth *growth)
{
	const struct histograms *histograms = &jvm->histograms;
	const struct class_count *classes = histograms_find(histograms, "java.lang.Class"), *loader = NULL;
	if (!classes ||
	    !histograms_rise(histograms, classes->instances,
	                     fmax(MIN_NEW_CLASSES,
	                          histograms->taken < MAX_HISTOGRAMS ? classes->instances[0] / 50 : 0)))
		return false;
	for (size_t i = 0; i < growth->count && !loader; i++)
		loader = text_ends_with(growth->items[i]->name, "Loader") ? growth->items[i] : NULL;
	double bytes = fmax(histograms_gain(histograms, jvm->metaspace_after), 0) +
	               histograms_gain(histograms, classes->bytes);
	struct finding *finding = finding_add(findings, AREA_METASPACE, bytes / span_s(jvm));
	set_class(finding, jvm, loader ? loader : classes);
	finding_summarise(finding, "The metaspace grows by %s%s/h: %.0f more classes stay loaded%s%s",
	                  jvm->heap.has_reading ? "" : "more than ", finding_rate_text(finding).text,
	                  histograms_gain(histograms, classes->instances),
	                  loader ? ", with new instances of " : "", loader ? loader->name : "");
	return !growth->culprit || growth->culprit == loader;
}

static void add_from_histograms(struct finding_list *findings, const struct jvm_state *jvm)
{
	struct class_growth growth = histograms_judge(&jvm->histograms, (double)jvm->heap.last.old_committed);
	if (!add_metaspace(findings, jvm, &growth) && growth.culprit)
		add_heap(findings, jvm, &growth);
	free(growth.items);
}

static double rising_rate(const struct readings *series)
{
	return rise_steady_rate(series, MIN_COUNTER_RISE_BYTES);
}

double jvm_native_rate(const struct jvm_state *jvm)
{
	return jvm ? rising_rate(&jvm->native) : 0;
}

static void add_counted(struct finding_list *findings, enum area area, double rate)
{
	if (rate <= 0)
		return;
	struct finding *finding = finding_add(findings, area, rate);
	finding_summarise(finding, "The %s grows by %s/h, and collections do not bring it back",
	                  area == AREA_HEAP ? "Java heap" : "metaspace", finding_rate_text(finding).text);
}

/* Only major collections free the old generation and unload classes. Without them, growth may be garbage. */
static const char *add_from_counters(struct finding_list *findings, const struct jvm_state *jvm)
{
	const char *heap_in_doubt =
		"the Java heap is filling, but only a full collection would show whether that is garbage";
	double heap = rising_rate(&jvm->floor), metaspace = rising_rate(&jvm->metaspace);
	if (jvm->major_pauses >= MIN_MAJOR_PAUSES) {
		bool may_be_garbage =
			heap > 0 && rise_judge(&jvm->floor).amount <=
					    heap_garbage_rise(jvm->least_allocated, jvm->most_allocated);
		add_counted(findings, AREA_HEAP, may_be_garbage ? 0 : heap);
		add_counted(findings, AREA_METASPACE, metaspace);
		return may_be_garbage ? heap_in_doubt : NULL;
	}
	return rising_rate(&jvm->presumed_floor) > 0 ? heap_in_doubt
	       : metaspace > 0 ? "the metaspace is filling, but only a full collection would show whether "
	                         "that is garbage"
	                       : "the Java heap cannot be judged so soon without a full collection";
}

const char *jvm_add_findings(const struct jvm_state *jvm, struct finding_list *findings)
{
	if (!jvm_has_histograms(jvm))
		return jvm ? add_from_counters(findings, jvm) : NULL;
	add_from_histograms(findings, jvm);
	return NULL;
}
