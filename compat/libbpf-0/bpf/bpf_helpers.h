/* What the BPF programs use of libbpf 1.0's headers. A helper is called by its number in the kernel's ABI. */
#pragma once
#pragma GCC system_header

#include_next <bpf/bpf_helpers.h>

#define bpf_snprintf ((long (*)(char *, __u32, const char *, __u64 *, __u32))165)
#define bpf_get_attach_cookie ((__u64(*)(void *))174)
#define bpf_map_lookup_percpu_elem ((void *(*)(void *, const void *, __u32))195)

#ifndef barrier
#define barrier() __asm__ volatile("" : : : "memory")
#define barrier_var(variable) __asm__ volatile("" : "+r"(variable))
#endif
