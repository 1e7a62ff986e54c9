#include "cli/source.h"

#include "collectors/collector.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/store/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum { PATIENCE_MS = 5000, POLL_MS = 50 };

bool source_take_option(struct source *source, int option)
{
	if (option == 's')
		source->store_path = optarg;
	else if (option == 'c')
		source->config_path = optarg;
	return option == 's' || option == 'c';
}

int source_parse_plain(const struct command *command, int argc, char **argv, struct source *source,
                       bool *as_json)
{
	static const struct option options[] = {
		SOURCE_OPTIONS,
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ NULL, 0, NULL, 0 },
	};
	for (int option; (option = option_next(argc, argv, "", options)) != -1;) {
		if (option == 'j')
			*as_json = true;
		else if (!source_take_option(source, option))
			return command_other_option(command, option);
	}
	return optind < argc ? command_misused(command, "unexpected argument '%s'", argv[optind])
	                     : SOURCE_PARSED;
}

/* ./quickstart records beside the programs that it builds. */
static char *quickstart_store(void)
{
	char self[PATH_MAX];
	if (file_read_link(AT_FDCWD, "/proc/self/exe", self, sizeof self) <= 0)
		return NULL;
	SCOPED char *path = xasprintf("%s/store", dirname(self));
	SCOPED_FD fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? NULL : xstrdup(path);
}

int source_load_config(const struct source *source, struct config *config)
{
	struct error err;
	config_init(config, collector_names);
	SCOPED char *beside = source->store_path || source->config_path ? NULL : quickstart_store();
	const char *chosen = source->store_path ? source->store_path : beside;
	if (config_load(config, source->config_path, &err) < 0 ||
	    (chosen && config_set(config, "store.path", chosen, &err) < 0)) {
		log_error("%s", err.message);
		return EXIT_USAGE;
	}
	return EXIT_SUCCESS;
}

int source_open(const struct source *source, struct store *store)
{
	/* A store that is named needs no configuration, and so no fault in one can keep it from being read.
	 */
	SCOPED_CONFIG config = { 0 };
	int status = source->store_path ? EXIT_SUCCESS : source_load_config(source, &config);
	if (status != EXIT_SUCCESS)
		return status;
	struct error err;
	int code = store_open(store, source->store_path ? source->store_path : config.store_path, &err);
	if (code == -ENOENT && !source->store_path)
		error_set(&err, code,
		          "there is no store at %s; start memfloord, or name a store with --store",
		          config.store_path);
	return code < 0 ? command_failed(&err) : EXIT_SUCCESS;
}

static int connect_to_agent(const struct store *store, int64_t patience_ms)
{
	struct stat info;
	if (fstatat(store->dir_fd, SOCKET_FILE, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISSOCK(info.st_mode))
		return -ECONNREFUSED;
	struct sockaddr_un address = store_socket_address(store);
	struct timeval patience = { patience_ms / 1000, patience_ms % 1000 * 1000 };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
	    connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
		return fd;
	fd_release(&fd);
	return -errno;
}

/* Leaves the body in `reply`. */
static int exchange(const struct store *store, const char *method, const char *target, int64_t patience_ms,
                    struct buffer *reply, struct error *err)
{
	SCOPED char *request = xasprintf("%s %s HTTP/1.0\r\n\r\n", method, target);
	SCOPED_FD fd = connect_to_agent(store, patience_ms);
	if (store->is_snapshot)
		return error_set(err, -ECONNREFUSED, "%s is a snapshot", store->path);
	if (fd == -ECONNREFUSED)
		return error_set(err, fd, "no agent is running on %s", store->path);
	SCOPED_BUFFER whole = { 0 };
	int code = fd < 0 ? fd : send(fd, request, strlen(request), MSG_NOSIGNAL) < 0 ? -errno : 0;
	if (code >= 0)
		code = file_read_all(fd, &whole, 256 * MIB);
	if (code < 0)
		return error_system(err, code == -EAGAIN ? -ETIMEDOUT : code,
		                    "the agent on %s does not answer", store->path);
	const char *body = strstr(whole.data, "\r\n\r\n");
	if (!body)
		return error_set(err, -EBADMSG, "the agent on %s hung up", store->path);
	buffer_puts(reply, body + strspn(body, "\r\n"));
	if (text_after(whole.data + strcspn(whole.data, " "), " 2"))
		return 0;
	return error_set(err, -EPERM, "the agent refused: %.*s", (int)strcspn(reply->data, "\n"),
	                 reply->data);
}

int source_ask_agent_within(const struct store *store, int64_t patience_ms, json_t **status,
                            struct error *err)
{
	SCOPED_BUFFER reply = { 0 };
	int code = exchange(store, "GET", "/status", patience_ms, &reply, err);
	if (code < 0)
		return code;
	*status = json_loads(reply.data, 0, NULL);
	return *status ? 0 : error_set(err, -EBADMSG, "the agent on %s gave no status", store->path);
}

int source_ask_agent(const struct store *store, json_t **status, struct error *err)
{
	return source_ask_agent_within(store, PATIENCE_MS, status, err);
}

int source_ask_again(const struct store *store, json_t **status, struct error *err)
{
	usleep(POLL_MS * 1000);
	json_decref(*status);
	*status = NULL;
	return source_ask_agent(store, status, err);
}

char *source_escape(const char *text)
{
	struct buffer escaped = { 0 };
	for (const char *byte = text; *byte; byte++)
		buffer_printf(&escaped, "%%%02x", (unsigned char)*byte);
	return buffer_take(&escaped);
}

int source_order_agent(const struct store *store, const char *target, struct error *err)
{
	SCOPED_BUFFER reply = { 0 };
	return exchange(store, "POST", target, PATIENCE_MS, &reply, err);
}

void source_warn_if_stale(const struct store *store, const json_t *status, const struct error *no_agent)
{
	if (json_is_true(json_object_get(status, "stalled")))
		log_warning("the agent has stalled; this is as of %s ago",
		            duration_format(llround(json_number_at(status, "age_seconds") * SECOND_MS)).text);
	if (status)
		return;
	int64_t last_ms = recording_survey(store, false).last_ms;
	if (last_ms == UNKNOWN)
		log_warning("%s, and nothing has been recorded", no_agent->message);
	else
		log_warning("%s; this is as of %s, %s ago", no_agent->message, time_format(last_ms).text,
		            duration_format(clock_wall_ms() - last_ms).text);
}
