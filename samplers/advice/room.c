#include "samplers/advice/room.h"

#include "lib/base/file.h"

#include <fcntl.h>

/* ZGC's heap is shared memory. */
double room_size_bytes(const struct session *session)
{
	return session->status.private_bytes +
	       (session->runtime.kind == RUNTIME_JVM) * session->status.shared_bytes;
}

int room_check(const struct session *session, struct footprint footprint, double bytes_per_second,
               struct tool_fit *fit, struct error *why)
{
	SCOPED_FD root_fd = directory_open(AT_FDCWD, "/");
	/* What walks the heap brings it back from swap. */
	if (footprint.memory_factor > 0)
		footprint.memory_bytes += session->status.swapped_bytes;
	struct tool_subject subject = { root_fd, session->target.thread_fd, room_size_bytes(session),
		                        bytes_per_second };
	return footprint_fit(&footprint, &subject, fit, why);
}
