/* What a JVM's histograms, or else its counters, say of its heap and its metaspace. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/methods/jvm/state.h"

/* Appends to the findings. Gives a remark on what could not be judged, or NULL. */
const char *jvm_add_findings(const struct jvm_state *jvm, struct finding_list *findings);
bool jvm_has_histograms(const struct jvm_state *jvm);
/* Whether the counters show that memory outside the heap and the metaspace rises. */
/* In bytes a second; 0 unless the rise is steady. */
double jvm_native_rate(const struct jvm_state *jvm);
bool jvm_gains_direct_buffers(const struct jvm_state *jvm);
