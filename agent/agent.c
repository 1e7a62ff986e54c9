#include "agent/agent.h"

#include "agent/escalation/results.h"
#include "agent/host/own_heap.h"
#include "agent/host/protection.h"
#include "agent/orders/orders.h"
#include "agent/status/summary.h"
#include "agent/tracking/checkpoint.h"
#include "agent/tracking/judge.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { SAMPLES_PER_TRIM = 64, FIRST_TRIM = 4 };

static void log_collector_changes(const struct collection *collection)
{
	for (const struct collector_run *run = collection->runs;
	     run < collection->runs + collection->run_count; run++)
		if (run->state_is_new)
			log_info("collector %s: %s%s%s", run->collector->name,
			         collector_state_names[run->state],
			         run->state == COLLECTOR_STATE_OK ? "" : ": ", run->reason.message);
}

/* The last sample saves everything, because the writer may still find that the ledger has been removed. */
static void save(struct agent *agent, const struct writer_status *status, bool is_last)
{
	bool everything = is_last || status->wants_everything;
	SCOPED_BUFFER rows = { 0 };
	if (everything)
		checkpoint_mark_unsaved(&agent->tracker);
	/* Histories may fill half of the ledger. They get a third, because SQLite packs such rows loosely. */
	if (everything || (checkpoint_is_due(&agent->tracker) && !status->ledger_is_behind))
		checkpoint_all(&agent->tracker, &rows, status->budget.ledger_bytes / 3);
	else
		checkpoint_changes(&agent->tracker, &rows);
	results_save(&agent->tracker.incidents, &rows, status->budget.ledger_bytes / 4, everything);
	responder_save(&agent->responder, &rows, everything);
	writer_save(agent->writer, &rows, everything);
}

static void publish(struct agent *agent)
{
	struct snapshot *snapshot = summary_make(agent);
	snapshot->store_is_gone = writer_status(agent->writer).loss != STORE_PRESENT;
	snapshot_publish(&agent->shared, snapshot);
}

static void take_sample(struct agent *agent, bool is_last)
{
	struct sample *sample = &agent->collection.sample;
	struct writer_status stored = writer_status(agent->writer);
	sample->seq = MAX(sample->seq, stored.last_seq);
	agent->tracker.incidents.last_id = MAX(agent->tracker.incidents.last_id, stored.last_incident_id);
	orders_carry_out(&agent->inbox, &agent->tracker, &agent->responder);
	struct clocks now = { clock_wall_ms(), clock_boot_ms(), clock_awake_ms() };
	if (agent->samples++)
		pace_check(sample, agent->last_sample, now, sample->interval_ms);
	agent->last_sample = now;
	collection_read(&agent->collection, now.wall_ms, now.boot_ms + agent->clock_offset_ms);
	pressure_watch_update(&agent->pressure, &agent->config, sample, now.boot_ms);
	victims_update(&agent->victims, sample);
	tracker_update(&agent->tracker);
	responder_review(&agent->responder);
	if (!is_last)
		diagnoser_consider(&agent->diagnoser, &agent->tracker);
	writer_record(agent->writer, sample,
	              (struct ring_limits){ agent->config.store_max_bytes, agent->config.store_max_age_ms },
	              agent->pressure.under_pressure || sample->oom_kills.count);
	save(agent, &stored, is_last);
	publish(agent);
	log_collector_changes(&agent->collection);
	sample_settle(sample);
	/* A burst of new processes fragments the heap, and the free pages would stay locked in memory. */
	if (agent->samples % SAMPLES_PER_TRIM == FIRST_TRIM)
		own_heap_trim(own_heap_unlock());
}

int64_t agent_interval_ms(const struct agent *agent)
{
	const struct config *config = &agent->config;
	return MIN(config->interval_ms,
	           agent->pressure.under_pressure ? config->pressure_interval_ms : INT64_MAX);
}

void agent_sample(struct agent *agent)
{
	take_sample(agent, false);
}

void agent_sample_suspects(struct agent *agent)
{
	collection_read_suspects(&agent->collection, clock_boot_ms() + agent->clock_offset_ms);
	tracker_update_suspects(&agent->tracker);
}

static struct process_verdict *answer_for_process(const void *tracker, pid_t pid)
{
	return judge_process(tracker, pid);
}

void agent_answer_query(struct agent *agent)
{
	verdict_query_answer(&agent->shared.query, answer_for_process, &agent->tracker);
}

bool agent_needs_restart(const struct agent *agent)
{
	enum store_loss loss = writer_status(agent->writer).loss;
	/* The unit makes only the default store, and does not start without the one that it names. */
	bool will_be_there = loss == STORE_UNMOUNTED ||
	                     (loss == STORE_MISSING &&
	                      text_equal(agent->config.store_path, LOCALSTATEDIR "/lib/memfloor"));
	return will_be_there && !responder_is_busy(&agent->responder);
}

static int64_t socket_inode(const struct agent *agent)
{
	return store_file_stamp(agent->store.path, "/" SOCKET_FILE).inode;
}

static int listen_locally(struct agent *agent, struct error *err)
{
	int code = server_listen_locally(&agent->local, &agent->store, &agent->inbox, err);
	agent->socket_inode = code == 0 ? socket_inode(agent) : 0;
	return code;
}

/* Creates the store's socket again if it is gone. It touches the disk, so it runs in the writer's thread. */
static void keep_socket(void *context, bool store_is_ours)
{
	struct agent *agent = context;
	if (!agent->writer_keeps_socket ||
	    (store_is_ours && agent->socket_inode && agent->socket_inode == socket_inode(agent)))
		return;
	/* Unlike server_stop(), this does not unlink the socket, which may be another agent's by now. */
	server_close(&agent->local);
	agent->local = SERVER_OFF;
	struct error ignored;
	if (!store_is_ours || listen_locally(agent, &ignored) < 0 ||
	    server_start(&agent->local, &agent->shared, agent->store.path, &ignored) < 0)
		agent->socket_inode = 0;
}

static void wake(void *agent)
{
	inbox_wake(&((struct agent *)agent)->inbox);
}

static int start_recording(struct agent *agent, struct error *err)
{
	struct boot boot = { .uptime_ms = clock_boot_ms() };
	file_read_head(agent->collection.host.proc_fd, "sys/kernel/random/boot_id", boot.id, sizeof boot.id);
	boot.id[strcspn(boot.id, "\n")] = '\0';
	struct ring *ring = NULL;
	struct ring_position position;
	int code = ring_open(&agent->store, &boot, &ring, &position, err);
	if (code < 0)
		return code;
	agent->collection.sample.seq = position.seq;
	agent->clock_offset_ms = position.clock_offset_ms;
	SCOPED char *epoch = xasprintf("%.8s+%" PRId64, boot.id, position.clock_offset_ms);
	tracker_init(&agent->tracker, &agent->collection.host, &agent->collection.sample, epoch);
	checkpoint_load(&agent->tracker, &agent->store);
	results_load(&agent->tracker.incidents, &agent->store);
	return writer_start(&agent->store, ring, (struct writer_hooks){ keep_socket, wake, agent },
	                    &agent->writer, err);
}

static int serve_network(struct agent *agent, struct error *err)
{
	int code = server_start(&agent->network, &agent->shared, agent->store.path, err);
	if (code == 0)
		server_announce(&agent->network);
	return code;
}

int agent_open(struct agent *agent, struct config config, struct access *access, struct error *err)
{
	*agent = (struct agent){ .config = config,
		                 .store = STORE_UNOPENED,
		                 .shared = SHARED_STATE_EMPTY,
		                 .inbox = INBOX_UNOPENED,
		                 .responder = RESPONDER_UNOPENED,
		                 .pressure = PRESSURE_UNWATCHED,
		                 .network = SERVER_OFF,
		                 .local = SERVER_OFF,
		                 .started_ms = clock_wall_ms() };
	server_take_access(&agent->network, access);
	int code = collection_open(&agent->collection, &agent->config, err);
	if (code == 0)
		code = store_claim(&agent->store, config.store_path, err);
	if (code == 0)
		code = inbox_open(&agent->inbox, err);
	if (code == 0)
		code = verdict_query_open(&agent->shared.query, err);
	/* Clients that come early wait in the backlog until there is a sample to show. */
	if (code == 0)
		code = server_listen(&agent->network, &config.http_listen, err);
	if (code == 0)
		code = start_recording(agent, err);
	if (code == 0)
		code = responder_open(&agent->responder, &agent->store, &agent->tracker, &agent->diagnoser,
		                      err);
	if (code < 0)
		return code;
	/* A full disk may have no room for the socket, and that must not keep the agent from its work. */
	if (listen_locally(agent, err) < 0)
		log_warning("%s; the memfloor command will not reach this agent", err->message);
	protection_lock_memory();
	agent->oom_last_choice = protection_lower_oom_score();
	pressure_watch_arm(&agent->pressure, &agent->collection.host);
	sample_add_event(&agent->collection.sample, EVENT_AGENT_START, NULL, "memfloord " PACKAGE_VERSION);
	agent_sample(agent);
	log_info("recording every %s to %s", duration_format(config.interval_ms).text, agent->store.path);
	code = server_start(&agent->local, &agent->shared, agent->store.path, err);
	agent->writer_keeps_socket = code == 0;
	return code < 0 ? code : serve_network(agent, err);
}

void agent_close(struct agent *agent)
{
	diagnoser_stop(&agent->diagnoser);
	responder_stop(&agent->responder);
	inbox_close(&agent->inbox);
	if (agent->samples) {
		sample_add_event(&agent->collection.sample, EVENT_AGENT_STOP, NULL, NULL);
		take_sample(agent, true);
	}
	server_stop(&agent->network);
	writer_stop(agent->writer);
	server_stop(&agent->local);
	snapshot_publish(&agent->shared, NULL);
	verdict_query_close(&agent->shared.query);
	responder_close(&agent->responder);
	pressure_watch_close(&agent->pressure);
	victims_free(&agent->victims);
	tracker_free(&agent->tracker);
	collection_close(&agent->collection);
	store_close(&agent->store);
	config_free(&agent->config);
}

static void keep_until_restart(char **wanted, const char *running, const char *key)
{
	if (text_equal(*wanted, running))
		return;
	log_warning("a change of %s takes effect at the next start", key);
	free(*wanted);
	*wanted = xstrdup(running);
}

/* The old socket has to go first, as the new one may need its port. */
static int listen_elsewhere(struct agent *agent, const struct listen_address *wanted, struct error *err)
{
	server_close(&agent->network);
	int code = server_listen(&agent->network, wanted, err);
	struct error other;
	if (code < 0 && server_listen(&agent->network, &agent->config.http_listen, &other) < 0)
		log_warning("%s", other.message);
	return code;
}

/* The token and the certificate are read again whether or not their paths have changed. */
static int reconfigure_network(struct agent *agent, const struct config *config, struct error *err)
{
	SCOPED_ACCESS access = { 0 };
	int code = access_load(&access, &config->http, err);
	if (code < 0)
		return code;
	const struct listen_address *running = &agent->config.http_listen, *wanted = &config->http_listen;
	if (running->enabled != wanted->enabled ||
	    memcmp(&running->address, &wanted->address, sizeof wanted->address) != 0)
		code = listen_elsewhere(agent, wanted, err);
	if (code == 0 && !access_equal(&access, &agent->network.access))
		server_take_access(&agent->network, &access);
	struct error other;
	if (!agent->network.daemon && serve_network(agent, &other) < 0)
		log_warning("%s", other.message);
	return code;
}

int agent_reconfigure(struct agent *agent, struct config config, struct error *err)
{
	int code = reconfigure_network(agent, &config, err);
	if (code < 0) {
		config_free(&config);
		return code;
	}
	keep_until_restart(&config.store_path, agent->config.store_path, "store.path");
	keep_until_restart(&config.root, agent->config.root, "host.root");
	keep_until_restart(&config.proc_root, agent->config.proc_root, "host.proc_root");
	keep_until_restart(&config.sys_root, agent->config.sys_root, "host.sys_root");
	/* The collectors are about to drop what the kernel has queued for them. */
	agent_sample(agent);
	collection_restart(&agent->collection);
	config_free(&agent->config);
	agent->config = config;
	agent->tracker.rules_changed = true;
	responder_retry(&agent->responder);
	pressure_watch_arm(&agent->pressure, &agent->collection.host);
	sample_add_event(&agent->collection.sample, EVENT_RELOAD, NULL, NULL);
	return 0;
}
