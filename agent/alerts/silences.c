#include "agent/alerts/silences.h"

static double until_ms(const json_t *silence)
{
	return json_number_at(silence, "until") * SECOND_MS;
}

static json_t *those_that_last(const json_t *silences, const json_t *but_of_service, int64_t now_ms)
{
	json_t *kept = json_array();
	for (size_t i = 0; i < json_array_size(silences); i++) {
		json_t *one = json_array_get(silences, i);
		if (until_ms(one) > (double)now_ms &&
		    !json_equal(json_object_get(one, "service"), but_of_service))
			json_array_append(kept, one);
	}
	return kept;
}

bool silences_set(json_t **silences, const struct silence *silence, int64_t now_ms)
{
	SCOPED_JSON *before = *silences;
	SCOPED_JSON *service = json_text(silence->pattern);
	*silences = those_that_last(before, service, now_ms);
	if (!silence->duration_ms)
		return true;
	if (json_array_size(*silences) >= MAX_SILENCES)
		return false;
	json_array_append_new(*silences,
	                      json_pack("{sO so so sb}", "service", service, "since", json_seconds(now_ms),
	                                "until", json_seconds(now_ms + silence->duration_ms), "actions",
	                                silence->holds_actions));
	return true;
}

bool silences_expire(json_t **silences, int64_t now_ms)
{
	SCOPED_JSON *before = *silences;
	*silences = those_that_last(before, NULL, now_ms);
	return json_array_size(*silences) != json_array_size(before);
}

const json_t *silences_find(const json_t *silences, const char *service, bool of_actions)
{
	const json_t *longest = NULL;
	for (size_t i = 0; i < json_array_size(silences); i++) {
		const json_t *one = json_array_get(silences, i);
		if ((!of_actions || json_is_true(json_object_get(one, "actions"))) &&
		    (!longest || until_ms(one) > until_ms(longest)) &&
		    silence_covers(json_text_at(one, "service", ""), service))
			longest = one;
	}
	return longest;
}
