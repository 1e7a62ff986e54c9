/* What the traces of a managed heap say, as findings. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/trace/growing.h"
#include "samplers/trace/unreleased.h"

/* They take the place of findings that know the same growth only by its pages or its blocks. */
void trace_add_findings(struct finding_list *findings, struct places *places,
                        const struct growing_places *growing, bool with_strings);
void trace_add_garbage(struct finding_list *findings, const struct censuses *traces);
void trace_add_unreleased(struct finding_list *findings, struct places *places,
                          const struct unreleased *unreleased);
