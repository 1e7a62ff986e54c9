#include "collectors/process/taskstats.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/acct.h>
#include <linux/genetlink.h>
#include <linux/sock_diag.h>
#include <linux/taskstats.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
	/* The kernel doubles it. Reports wait here until the next sample, so this bounds a fork storm. */
	BUFFER_BYTES = 4 << 20,
	MESSAGE_BYTES = 4096,
	/* Linux 6.14 put new members in the middle of the struct, and 6.15 moved them to its end. */
	MISARRANGED_VERSION = 15,
};

struct taskstats_socket {
	struct mnl_socket *netlink;
	uint16_t family;
	_Alignas(struct nlmsghdr) char message[MESSAGE_BYTES];
};

/* NULL if there is none. */
static const struct nlattr *find_attribute(const void *payload, size_t size, uint16_t type)
{
	for (const struct nlattr *attribute = payload;
	     mnl_attr_ok(attribute, (int)((const char *)payload + size - (const char *)attribute));
	     attribute = mnl_attr_next(attribute))
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	return NULL;
}

static const struct nlattr *message_attribute(const struct taskstats_socket *socket, uint16_t type)
{
	const struct nlmsghdr *header = (const void *)socket->message;
	size_t size = mnl_nlmsg_get_payload_len(header);
	return header->nlmsg_type < NLMSG_MIN_TYPE || size < GENL_HDRLEN
	               ? NULL
	               : find_attribute(mnl_nlmsg_get_payload_offset(header, GENL_HDRLEN), size - GENL_HDRLEN,
	                                type);
}

/* 0 if nothing waits. */
static int receive(struct taskstats_socket *socket)
{
	for (;;) {
		struct sockaddr_nl sender = { 0 };
		ssize_t length = recvfrom(mnl_socket_get_fd(socket->netlink), socket->message, MESSAGE_BYTES,
		                          0, (void *)&sender, &(socklen_t){ sizeof sender });
		if (length < 0 && errno != ENOBUFS)
			return errno == EAGAIN ? 0 : -errno;
		const struct nlmsghdr *header = (const void *)socket->message;
		if (length < 0 || sender.nl_pid != 0 || !mnl_nlmsg_ok(header, (int)length))
			continue;
		const struct nlmsgerr *failure = mnl_nlmsg_get_payload(header);
		return header->nlmsg_type == NLMSG_ERROR && failure->error < 0 ? failure->error : 1;
	}
}

/* The kernel has answered by the time that the call returns. */
static int ask(struct taskstats_socket *socket, uint16_t family, uint8_t command, uint16_t key,
               const void *value, size_t size)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(socket->message);
	header->nlmsg_type = family;
	header->nlmsg_flags = NLM_F_REQUEST;
	*(struct genlmsghdr *)mnl_nlmsg_put_extra_header(header, GENL_HDRLEN) =
		(struct genlmsghdr){ .cmd = command, .version = 1 };
	mnl_attr_put(header, key, size, value);
	return mnl_socket_sendto(socket->netlink, header, header->nlmsg_len) < 0 ? -errno : receive(socket);
}

static int subscribe(struct taskstats_socket *socket, const char *cpus, struct error *err)
{
	if (!socket->netlink || mnl_socket_bind(socket->netlink, 0, MNL_SOCKET_AUTOPID) < 0)
		return error_system(err, -errno, "opening a netlink socket");
	int code = ask(socket, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME, TASKSTATS_GENL_NAME,
	               sizeof TASKSTATS_GENL_NAME);
	const struct nlattr *family = code > 0 ? message_attribute(socket, CTRL_ATTR_FAMILY_ID) : NULL;
	if (!family)
		return error_set(err, -ENOENT, "this kernel or network namespace has no taskstats");
	socket->family = mnl_attr_get_u16(family);
	if (!cpus)
		return 0;
	setsockopt(mnl_socket_get_fd(socket->netlink), SOL_SOCKET, SO_RCVBUFFORCE, &(int){ BUFFER_BYTES },
	           sizeof(int));
	code = ask(socket, socket->family, TASKSTATS_CMD_GET, TASKSTATS_CMD_ATTR_REGISTER_CPUMASK, cpus,
	           strlen(cpus) + 1);
	return code < 0 ? error_system(err, code, "subscribing to taskstats") : 0;
}

int taskstats_open(const char *cpus, struct taskstats_socket **out, struct error *err)
{
	struct taskstats_socket *socket = xcalloc(1, sizeof *socket);
	socket->netlink = mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC | SOCK_NONBLOCK);
	int code = subscribe(socket, cpus, err);
	if (code < 0)
		taskstats_close(socket);
	else
		*out = socket;
	return code;
}

void taskstats_close(struct taskstats_socket *socket)
{
	if (socket && socket->netlink)
		mnl_socket_close(socket->netlink);
	free(socket);
}

static struct thread_exit translate(const struct taskstats *stats)
{
	/* Before Linux 5.19 nothing tells a thread from a process, but only a process has called exec. */
	struct thread_exit report = {
		.thread = (pid_t)stats->ac_pid,
		.pid = stats->ac_flag & AFORK ? 0 : (pid_t)stats->ac_pid,
		.ends_process = !(stats->ac_flag & AFORK),
		.ppid = (pid_t)stats->ac_ppid,
		.uid = stats->ac_uid,
		.wait_status = (int)stats->ac_exitcode,
		.age_ms = (int64_t)(stats->ac_etime / 1000),
		.peak_bytes = (int64_t)stats->hiwater_rss * KIB,
		.minor_faults = (int64_t)stats->ac_minflt,
		.major_faults = (int64_t)stats->ac_majflt,
		.cpu_microseconds = (int64_t)(stats->ac_utime + stats->ac_stime),
		.wait_microseconds = stats->cpu_count ? (int64_t)(stats->cpu_delay_total / 1000) : -1,
		.read_bytes = (int64_t)stats->read_bytes,
		.written_bytes = (int64_t)stats->write_bytes,
	};
	snprintf(report.name, sizeof report.name, "%.31s", stats->ac_comm);
#if TASKSTATS_VERSION >= 12
	if (stats->version >= 12) {
		report.pid = (pid_t)stats->ac_tgid;
		report.ends_process = stats->ac_flag & AGROUP;
		report.age_ms = (int64_t)(stats->ac_tgetime / 1000);
	}
#endif
	return report;
}

/* Of the last message. `kind` says whether of a thread or of a process. */
static bool find_stats(const struct taskstats_socket *socket, uint16_t kind, struct taskstats *out)
{
	const struct nlattr *task = message_attribute(socket, kind);
	const struct nlattr *report =
		task ? find_attribute(mnl_attr_get_payload(task), mnl_attr_get_payload_len(task),
	                              TASKSTATS_TYPE_STATS)
		     : NULL;
	*out = (struct taskstats){ 0 };
	if (report)
		memcpy(out, mnl_attr_get_payload(report), MIN(mnl_attr_get_payload_len(report), sizeof *out));
	return report;
}

int64_t taskstats_wait_ns(struct taskstats_socket *socket, pid_t pid)
{
	struct taskstats stats;
	bool is_answered = ask(socket, socket->family, TASKSTATS_CMD_GET, TASKSTATS_CMD_ATTR_TGID, &pid,
	                       sizeof pid) > 0 &&
	                   find_stats(socket, TASKSTATS_TYPE_AGGR_TGID, &stats);
	return is_answered && stats.cpu_count ? (int64_t)stats.cpu_delay_total : -1;
}

int taskstats_next(struct taskstats_socket *socket, struct thread_exit *out, struct error *err)
{
	int code;
	while ((code = receive(socket)) > 0) {
		struct taskstats stats;
		if (!find_stats(socket, TASKSTATS_TYPE_AGGR_PID, &stats))
			continue;
		if (stats.version == MISARRANGED_VERSION)
			return error_set(err, -ENOENT,
			                 "this kernel's taskstats (version 15) have another layout");
		*out = translate(&stats);
		return 1;
	}
	return code < 0 ? error_system(err, code, "reading taskstats") : 0;
}

int64_t taskstats_lost(const struct taskstats_socket *socket)
{
	uint32_t counts[SK_MEMINFO_VARS] = { 0 };
	getsockopt(mnl_socket_get_fd(socket->netlink), SOL_SOCKET, SO_MEMINFO, counts,
	           &(socklen_t){ sizeof counts });
	return counts[SK_MEMINFO_DROPS];
}
