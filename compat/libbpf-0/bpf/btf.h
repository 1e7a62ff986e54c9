#pragma once
#pragma GCC system_header

#include_next <bpf/btf.h>

#include <bpf/libbpf.h>

#define btf__parse_raw(path) null_on_error(btf__parse_raw(path))
