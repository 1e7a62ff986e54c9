/* An output file that appears whole or not at all. It replaces a regular file, but never a database or
 * anything in a store. */
#pragma once

#include "lib/base/buffer.h"

/* Creates `path`, which does not exist yet. */
typedef int atomic_file_writer(const void *context, const char *path, struct error *err);

/* Whether it could be written, for before work that takes long. */
int atomic_file_check(const char *path, struct error *err);
int atomic_file_write(const char *path, atomic_file_writer *write, const void *context, struct error *err);
/* The writer whose context is a struct buffer. The umask decides the mode. */
int atomic_file_fill(const void *content, const char *path, struct error *err);
