/* The one thread that writes to the store. It drains a bounded queue, so that sampling never waits for a
 * disk. */
#pragma once

#include "lib/store/ring.h"

struct writer;

struct writer_status {
	int64_t lost_samples, used_bytes;
	struct budget budget;
	struct error failure; /* empty while all is well */
	bool ledger_is_behind;
};

/* Takes ownership of the ring. */
int writer_start(const struct store *store, struct ring *ring, struct writer **out, struct error *err);
/* Writes what is queued, seals the store and frees the writer. Accepts NULL. */
void writer_stop(struct writer *writer);

/* The sample is lost, and counted, if the queue is full. An urgent one is synced to the disk. */
void writer_record(struct writer *writer, const struct sample *sample, struct ring_limits limits,
                   bool is_urgent);
/* Rows for the ledger. They are kept, within a bound, until they could be written. */
void writer_save(struct writer *writer, const struct buffer *rows);
struct writer_status writer_status(struct writer *writer);
