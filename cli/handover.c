#include "cli/handover.h"

#include "cli/client.h"
#include "cli/whole_file.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/history/incident.h"
#include "lib/store/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A folder's default ACL counts over the umask, so the mode is set as well. */
static int write_private(const void *context, const char *path, struct error *err)
{
	const struct handover *handover = context;
	umask(077);
	int code = handover->write(handover, path, err);
	if (code < 0)
		return code;
	SCOPED_FD fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 || fchmod(fd, 0600) != 0 ? error_system(err, -errno, "making it private") : 0;
}

/* -b and -e count over the incident's own range. */
static int frame_incident(struct handover *handover, struct error *err)
{
	SCOPED_STORY story = { 0 };
	int code = incident_story_read(handover->store,
	                               status_find_incident(handover->status, handover->incident),
	                               handover->incident, &story, err);
	if (code < 0)
		return code;
	struct history_query query = incident_query(story.record, 1);
	if (handover->begin_ms == INT64_MIN)
		handover->begin_ms = query.begin_ms;
	if (handover->end_ms == INT64_MAX)
		handover->end_ms = query.end_ms;
	return 0;
}

static int hand_over(struct handover *handover)
{
	struct error err;
	if (client_ask_status(handover->store, &handover->status, &err) == -ETIMEDOUT)
		log_warning("%s", err.message);
	if (handover->incident && frame_incident(handover, &err) < 0)
		return command_failed(&err);
	if (!source_note_thinning(handover->store, handover->begin_ms, handover->end_ms) &&
	    !recording_survey_range(handover->store, handover->begin_ms, handover->end_ms).samples)
		source_warn_of_empty_range(handover->store);
	int code = whole_file_write(handover->path, write_private, handover, &err);
	return code < 0 ? command_failed(&err) : EXIT_SUCCESS;
}

static struct handover given = { .begin_ms = INT64_MIN, .end_ms = INT64_MAX };

const struct usage_option handover_options[] = {
	{ "output", "FILE", "the file to write", .letter = 'o', .text = &given.path,
	  .completion = COMPLETE_FILES },
	{ "incident", "ID", "the time around this incident", .letter = 'i', .id = &given.incident },
	RANGE_OPTIONS(&given.begin_ms, &given.end_ms),
	SOURCE_OPTIONS,
	{ 0 },
};

int handover_check(char **operands, struct error *err)
{
	if (!given.path || !given.path[0] || strcmp(given.path, "-") == 0)
		return error_set(err, -EINVAL, "name the file to write with -o FILE");
	return source_check_range(given.begin_ms, given.end_ms, err);
}

int handover_run(const struct store *store, handover_writer *write)
{
	struct handover handover = given;
	handover.store = store;
	handover.write = write;
	int status = hand_over(&handover);
	record_release(handover.status);
	return status;
}
