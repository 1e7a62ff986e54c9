#pragma once
#pragma GCC system_header

#include_next <bpf/bpf.h>

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef LIBBPF_OPTS
#define LIBBPF_OPTS DECLARE_LIBBPF_OPTS
#endif

/* A link to a perf event, with a cookie, as of Linux 5.15. No other kind is made through libbpf. */
#define bpf_link_create_opts perf_link_options
#define bpf_link_create perf_link_create

struct perf_link_options {
	size_t sz;
	struct {
		__u64 bpf_cookie;
	} perf_event;
};

static inline int perf_link_create(int program_fd, int event_fd, int type,
                                   const struct perf_link_options *options)
{
	struct {
		__u32 program_fd, target_fd, attach_type, flags;
		__u64 cookie;
	} attributes = { program_fd, event_fd, type, 0, options->perf_event.bpf_cookie };
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes);
	return fd < 0 ? -errno : fd;
}
