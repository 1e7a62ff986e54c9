#include "lib/render/record_json.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/model/status.h"
#include "tests/unit/unit.h"

#include <math.h>

static void assert_json(const void *record, const char *key, const char *expected)
{
	SCOPED_JSON *json = json_of_record(record);
	SCOPED char *text = json_format(json_object_get(json, key));
	assert_string_equal(text, expected);
}

static void what_is_unknown_is_null_and_never_zero(void **state)
{
	SCOPED_RECORD struct incident *incident = RECORD_NEW(incident);
	SCOPED_JSON *json = json_of_record(incident);
	const char *key;
	json_t *value;
	assert_non_null(json_object_get(json, "start_ticks"));
	json_object_foreach(json, key, value)
		assert_true(json_is_null(value) || json_is_false(value) ||
		            (json_is_array(value) && !json_array_size(value)));
}

static void every_kind_of_member_survives_json(void **state)
{
	SCOPED_RECORD struct incident *before = RECORD_NEW(incident);
	before->id = INT64_C(1) << 60;
	before->subject.name = xstrdup("caf\xc3");
	before->severity = SEVERITY_CRITICAL;
	before->floor = 99.6;
	before->onset_ms = 1798679518925;
	before->inspection = RECORD_NEW(inspection);
	*LIST_ADD(&before->inspection->events_per_second, event_rate) =
		(struct event_rate){ xstrdup("cycles"), 1.5 };
	before->diagnosis = RECORD_NEW(diagnosis);
	struct finding *finding = LIST_ADD(&before->diagnosis->findings, finding);
	finding->by_runtime = finding->strings.is_known = true;
	finding->retention = RECORD_NEW(retention);
	*ARRAY_PUSH(&finding->retention->path) = xstrdup("table");

	SCOPED_JSON *json = json_of_record(before);
	SCOPED_RECORD struct incident *after = RECORD_OF_JSON(incident, json);
	SCOPED_JSON *again = json_of_record(after);
	assert_true(json_equal(json, again));
	assert_json(after, "id", "1152921504606846976");
	assert_json(after, "name", "\"caf\\uFFFD\"");
	assert_json(after, "floor", "100");
	assert_json(after, "onset", "1798679518.925");
	assert_json(after->inspection, "events_per_second", "{\"cycles\":1.5}");
	assert_json(diagnosis_first_finding(after->diagnosis), "strings", "[]");
	assert_json(diagnosis_first_finding(after->diagnosis), "classes", "null");
	assert_json(diagnosis_first_finding(after->diagnosis)->retention, "path", "[\"table\"]");
}

static void values_of_the_wrong_type_are_unknown(void **state)
{
	SCOPED_JSON *json = json_pack("{ss si ss ss s[i] si}", "id", "7", "name", 7, "state", "melting",
	                              "floor", "high", "diagnosis", 1, "closed_for_good", 1);
	SCOPED_RECORD struct incident *incident = RECORD_OF_JSON(incident, json);
	assert_true(incident->id == UNKNOWN && !incident->subject.name && incident->state == STATE_UNKNOWN);
	assert_true(isnan(incident->floor) && !incident->diagnosis);
	assert_false(incident_is_valid(incident));
	assert_null(RECORD_OF_JSON(incident, json_object_get(json, "diagnosis")));
}

static void a_shared_record_is_copied_before_it_changes(void **state)
{
	SCOPED_RECORD struct incident *own = RECORD_NEW(incident);
	own->subject.name = xstrdup("old");
	own->diagnosis = RECORD_NEW(diagnosis);
	assert_ptr_equal(record_unshare(own), own);
	SCOPED_RECORD struct incident *published = record_retain(own);
	own = record_unshare(own);
	text_replace(&own->subject.name, "new");
	assert_string_equal(published->subject.name, "old");
	assert_ptr_equal(published->diagnosis, own->diagnosis);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_unknown_is_null_and_never_zero),
		cmocka_unit_test(every_kind_of_member_survives_json),
		cmocka_unit_test(values_of_the_wrong_type_are_unknown),
		cmocka_unit_test(a_shared_record_is_copied_before_it_changes),
	};
	return cmocka_run_group_tests_name("record", tests, NULL, NULL);
}
