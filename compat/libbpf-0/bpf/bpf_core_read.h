#pragma once
#pragma GCC system_header

#include_next <bpf/bpf_core_read.h>

#ifndef bpf_core_field_offset
#define bpf_core_field_offset(field) __builtin_preserve_field_info(field, BPF_FIELD_BYTE_OFFSET)
#endif
