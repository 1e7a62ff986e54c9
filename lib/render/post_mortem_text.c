#include "lib/render/post_mortem_text.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"

#include <math.h>

static void print_grower(FILE *out, const json_t *grower)
{
	double pid = json_number_at(grower, "pid"), id = json_number_at(grower, "incident");
	SCOPED char *which =
		isnan(pid) ? xstrdup(json_text_at(grower, "signal", "?")) : xasprintf("pid %.0f", pid);
	SCOPED char *where = isnan(id) ? xstrdup("") : xasprintf(" (incident %.0f)", id);
	text_paragraph(out, 4, "%s (%s): +%s since %s, to %s%s", json_text_at(grower, "name", "?"), which,
	               size_format(json_number_at(grower, "growth_bytes")).text,
	               time_format(json_time_ms_at(grower, "since")).text,
	               size_format(json_number_at(grower, "bytes")).text, where);
}

void post_mortem_print(FILE *out, const json_t *incident)
{
	const json_t *post_mortem = json_object_get(incident, "post_mortem");
	if (!json_is_object(post_mortem))
		return;
	double kills = json_number_at(post_mortem, "kills");
	struct time_text time = time_format(json_time_ms_at(post_mortem, "time"));
	if (kills > 1)
		text_paragraph(out, 0, "The last of %.0f OOM kills, at %s", kills, time.text);
	else
		text_paragraph(out, 0, "OOM kill at %s", time.text);
	text_paragraph(out, 2, "%s", json_text_at(post_mortem, "summary", ""));
	const json_t *growing = json_object_get(post_mortem, "growing");
	if (json_array_size(growing))
		text_paragraph(out, 2, "Growing under that limit:");
	for (size_t i = 0; i < json_array_size(growing); i++)
		print_grower(out, json_array_get(growing, i));
}

const json_t *post_mortem_other_cause(const json_t *incident)
{
	const json_t *cause =
		json_array_get(json_object_get(json_object_get(incident, "post_mortem"), "growing"), 0);
	bool is_this = json_equal(json_object_get(cause, "incident"), json_object_get(incident, "id")) ||
	               json_equal(json_object_get(cause, "pid"), json_object_get(incident, "pid"));
	return is_this ? NULL : cause;
}
