#include "cli/incidents.h"

#include "lib/base/text.h"
#include "lib/store/ledger.h"

struct reading {
	enum incident_choice choice;
	json_t *incidents;
};

static void take(void *context, const char *subject, json_t *record)
{
	const struct reading *reading = context;
	bool is_closed = json_is_number(json_object_get(record, "closed"));
	if (reading->choice & (is_closed ? INCIDENTS_CLOSED : INCIDENTS_OPEN))
		json_array_append(reading->incidents, record);
}

int incidents_read(const struct store *store, enum incident_choice choice, json_t **out, struct error *err)
{
	*out = json_array();
	return choice ? ledger_read_incidents(store, take, &(struct reading){ choice, *out }, err) : 0;
}

/* Where it is, or where it belongs. */
static size_t place_of(const json_t *incidents, double id)
{
	size_t low = 0, high = json_array_size(incidents);
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (json_number_at(json_array_get(incidents, middle), "id") < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const json_t *incidents_find(const json_t *incidents, int64_t id)
{
	const json_t *found = json_array_get(incidents, place_of(incidents, (double)id));
	return json_number_at(found, "id") == (double)id ? found : NULL;
}

json_t *incidents_update(const json_t *saved, const json_t *status)
{
	json_t *all = json_copy((json_t *)saved), *live;
	size_t index;
	json_array_foreach(json_object_get(status, "leaks"), index, live) {
		double id = json_number_at(live, "id");
		size_t place = place_of(all, id);
		if (json_number_at(json_array_get(all, place), "id") == id)
			json_array_set(all, place, live);
		else
			json_array_insert(all, place, live);
	}
	return all;
}

bool incident_is_in_bytes(const json_t *incident)
{
	return text_equal(json_text_at(incident, "unit", NULL), "bytes");
}
