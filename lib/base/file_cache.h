/* For the kernel's files that are read in every sample. Opening one costs more than reading it, so the first
 * few stay open. Other files are opened each time, as they can be replaced. For one thread. */
#pragma once

#include <stdint.h>

/* An open file takes about 5 KiB of the kernel's memory. The cache is also small enough that filling it does
 * not look like a leak of descriptors. */
enum { FILE_CACHE_FILES = 56, FILE_CACHE_ROUNDS = 64 };

struct file_cache;

struct file_cache *file_cache_new(void);
/* Accepts NULL. */
void file_cache_free(struct file_cache *cache);

/* Reads `name` in `directory` under `root_fd`. Name a directory if several of its files are read in a row,
 * and otherwise pass "". Gives 0 or a negative errno. `*text` is empty after a failure, and is valid until
 * the next call. */
int file_cache_read(struct file_cache *cache, int root_fd, const char *directory, const char *name,
                    const char **text);
/* The same for a file that holds one whole number. Gives -1 for anything else, as scan_number() does. */
int64_t file_cache_number(struct file_cache *cache, int root_fd, const char *directory, const char *name);

/* Call after each sample. Every FILE_CACHE_ROUNDS times all are closed, since a path can come to name another
 * file. */
void file_cache_end_round(struct file_cache *cache);
