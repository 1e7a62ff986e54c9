/* The iterator for Linux 6.2 and later, where a program may give any address a type. */
#define CAN_CAST
#include "collectors/iterator/iterator.bpf.c" // NOLINT(bugprone-suspicious-include): one source, built twice
