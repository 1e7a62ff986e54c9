/* The arguments of the kmem tracepoints changed in Linux 6.0 and again in 6.1, and vendors carry such changes
 * back. So they are read from the kernel's own types. */
#pragma once

#include "samplers/methods/kernel/abi.h"

#include <bpf/btf.h>
#include <stdbool.h>

/* False if the tracepoints are missing or of an unknown form. */
bool signatures_read(const struct btf *btf, struct kmem_layout *layout);
