#include "cli/export.h"

#include "cli/atomic_file.h"
#include "cli/client.h"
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
	const struct export_job *job = context;
	umask(077);
	int code = job->write(job, path, err);
	if (code < 0)
		return code;
	SCOPED_FD fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 || fchmod(fd, 0600) != 0 ? error_system(err, -errno, "making it private") : 0;
}

/* -b and -e count over the incident's own range. */
static int set_incident_range(struct export_job *job, struct error *err)
{
	SCOPED_STORY story = { 0 };
	int code = incident_story_read(job->store, status_find_incident(job->status, job->incident),
	                               job->incident, &story, err);
	if (code < 0)
		return code;
	struct history_query query = incident_query(story.record, 1);
	if (job->begin_ms == INT64_MIN)
		job->begin_ms = query.begin_ms;
	if (job->end_ms == INT64_MAX)
		job->end_ms = query.end_ms;
	return 0;
}

static int run_job(struct export_job *job)
{
	struct error err;
	if (client_ask_status(job->store, &job->status, &err) == -ETIMEDOUT)
		log_warning("%s", err.message);
	if (job->incident && set_incident_range(job, &err) < 0)
		return command_failed(&err);
	if (!source_warn_if_thinned(job->store, job->begin_ms, job->end_ms) &&
	    !recording_survey_range(job->store, job->begin_ms, job->end_ms).samples)
		source_warn_of_empty_range(job->store);
	int code = atomic_file_write(job->path, write_private, job, &err);
	return code < 0 ? command_failed(&err) : EXIT_SUCCESS;
}

static struct export_job given = { .begin_ms = INT64_MIN, .end_ms = INT64_MAX };

const struct usage_option export_options[] = {
	{ "output", "FILE", "the file to write", .letter = 'o', .text = &given.path,
	  .completion = COMPLETE_FILES },
	{ "incident", "ID", "the time around this incident", .letter = 'i', .id = &given.incident },
	RANGE_OPTIONS(&given.begin_ms, &given.end_ms),
	SOURCE_OPTIONS,
	{ 0 },
};

int export_check(char **operands, struct error *err)
{
	if (!given.path || !given.path[0] || strcmp(given.path, "-") == 0)
		return error_set(err, -EINVAL, "name the file to write with -o FILE");
	return source_check_range(given.begin_ms, given.end_ms, err);
}

int export_run(const struct store *store, export_writer *write)
{
	struct export_job job = given;
	job.store = store;
	job.write = write;
	int status = run_job(&job);
	record_release(job.status);
	return status;
}
