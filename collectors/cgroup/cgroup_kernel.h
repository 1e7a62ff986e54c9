/* Cgroup v1 counts a cgroup's dentries and inodes, which give way and are no leak, in one figure with the
 * rest of its kernel memory. The host's figures tell them apart. */
#pragma once

#include "lib/model/sample.h"

/* Sets kernel_bytes of every cgroup, from kmem.bytes. Where it cannot tell, it errs low. */
void cgroup_kernel_estimate(struct sample *sample);
