/* Finds and reads a process's hsperfdata file. Both can block. `process_fd` is its directory in /proc. */
#pragma once

#include "lib/gauges/hsperf.h"

/* What a process's memory map shows. */
struct jvm_file {
	bool is_jvm;
	uint64_t inode; /* 0 if it maps no such file */
	uint64_t start, end;
	char directory[64]; /* hsperfdata_USER */
	char name[12];      /* its PID in its own namespace */
};

int jvm_file_find(int process_fd, struct jvm_file *file);
/* -ESTALE if what stands there is not the file that the process maps. */
int jvm_file_read(int process_fd, const struct jvm_file *file, struct hsperf *out);
