/* What a JVM's histograms, or else its counters, say of its heap and its metaspace. */
#pragma once

#include "samplers/jvm/jvm.h"

#include <jansson.h>

/* Appends to the findings. Gives a remark on what could not be judged, or NULL. */
const char *jvm_add_findings(const struct jvm *jvm, json_t *findings);
bool jvm_has_histograms(const struct jvm *jvm);
/* Whether the counters show that memory outside the heap and the metaspace rises. */
bool jvm_native_rises(const struct jvm *jvm);
bool jvm_gains_direct_buffers(const struct jvm *jvm);
