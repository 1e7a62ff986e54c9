/* What the running agent holds. The sampling thread owns all of this; other threads see only `shared`,
 * `inbox` and the writer's queue. After the start, the store's files and the socket among them are the
 * writer's. */
#pragma once

#include "agent/escalation/diagnoser.h"
#include "agent/host/pace.h"
#include "agent/host/pressure.h"
#include "agent/http/http.h"
#include "agent/responder.h"
#include "agent/status/snapshot.h"
#include "agent/writer.h"
#include "collectors/collection.h"

struct agent {
	struct config config;
	struct store store;
	struct writer *writer;
	struct collection collection;
	struct tracker tracker;
	struct diagnoser diagnoser;
	struct responder responder;
	struct victims victims;
	struct shared_state shared;
	struct inbox inbox;
	struct pressure_watch pressure;
	struct server network, local;
	int64_t socket_inode; /* of `local`; 0 if it has none */
	atomic_bool writer_keeps_socket;

	int64_t clock_offset_ms;
	struct clocks last_sample; /* all 0 before the first */
	int64_t started_ms, samples;
	bool oom_last_choice;        /* see protection.h */
	struct error reload_failure; /* empty unless the last reload was refused */
};
