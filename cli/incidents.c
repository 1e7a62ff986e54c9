#include "cli/incidents.h"

#include "lib/store/ledger.h"

static void append(void *context, const char *subject, json_t *record)
{
	json_array_append(context, record);
}

int incidents_read(const struct store *store, json_t **out, struct error *err)
{
	*out = json_array();
	return ledger_read_incidents(store, append, *out, err);
}

json_t *incidents_update(const json_t *saved, const json_t *status)
{
	json_t *all = json_copy((json_t *)saved), *live;
	size_t index;
	json_array_foreach(json_object_get(status, "leaks"), index, live) {
		double id = json_number_at(live, "id");
		size_t place = json_array_size(all);
		while (place && json_number_at(json_array_get(all, place - 1), "id") >= id)
			place--;
		if (json_number_at(json_array_get(all, place), "id") == id)
			json_array_set(all, place, live);
		else
			json_array_insert(all, place, live);
	}
	return all;
}
