/* Whether this is a virtual machine. On arm64 the CPU does not say, so the firmware is asked. */
#pragma once

#include <stdbool.h>

bool hypervisor_is_present(int proc_fd, int sys_fd);
