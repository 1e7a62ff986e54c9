/* What outlives the segments: incidents, baselines and the detector's history, in one file of bounded size.
 */
#pragma once

#include "lib/model/incident.h"
#include "lib/model/point.h"
#include "lib/model/silence.h"
#include "lib/store/directory.h"
#include "lib/store/rows.h"

#include <jansson.h>

enum { MAX_CLOSED_INCIDENTS = 1000, MAX_BASELINES = 10000 };

/* Sets the file aside if it is damaged, and makes one if there is none. */
int ledger_prepare(const struct store *store, struct error *err);
/* Prepares a file that has taken the place of the agent's own. Adds rows that close its open incidents as
 * lost, and raises `*last_id` to the highest of their ids. */
int ledger_adopt(const struct store *store, struct buffer *rows, int64_t *last_id, struct error *err);

struct ledger_stamp {
	struct file_stamp file;
	int64_t log_bytes;
};
struct ledger_stamp ledger_stamp(const struct store *store);
/* False also if there is no file. */
bool ledger_is_unchanged(const struct store *store, const struct ledger_stamp *stamp);

/* Writes the rows, then forgets the oldest of what is closed or unused to stay within `max_bytes`. */
int ledger_write(const struct store *store, const struct buffer *rows, int64_t max_bytes, struct error *err);
void ledger_put_incident(struct buffer *rows, const char *subject, const struct incident *incident);
/* The detector's floor, in wall time. */
void ledger_put_floors(struct buffer *rows, int64_t id, const struct point_list *floors);

/* A store without a ledger has nothing in it. */

/* Calls `take` for each incident, oldest first. */
typedef void incident_taker(void *context, const char *subject, struct incident *incident);
int ledger_read_incidents(const struct store *store, incident_taker *take, void *context, struct error *err);
/* Leaves NULL if there is no such incident. */
int ledger_read_incident(const struct store *store, int64_t id, struct incident **incident,
                         struct point_list *floors, struct error *err);

/* For TABLE_BASELINE, the longest unused first, and TABLE_HISTORY, by key and with a `used_ms` of 0. */
typedef void saved_taker(void *context, const char *key, int64_t used_ms, const void *bytes, size_t length);
int ledger_read_saved(const struct store *store, enum table table, saved_taker *take, void *context,
                      struct error *err);

/* A note is an object or an array that the agent keeps under a name, such as its open alerts. */
void ledger_put_note(struct buffer *rows, const char *name, const json_t *value);
/* NULL if there is none, or it cannot be read. */
json_t *ledger_read_note(const struct store *store, const char *name);
/* The sampler's history of one process of an incident, which is forgotten when that closes. The caller frees
 * the text, which is NULL if there is none. */
void ledger_put_investigation(struct buffer *rows, int64_t id, int64_t pid, const char *history);
char *ledger_read_investigation(const struct store *store, int64_t id, int64_t *pid);
void ledger_put_silences(struct buffer *rows, const struct silence_list *silences);
struct silence_list ledger_read_silences(const struct store *store);
