/* The store's directory: who may own it, and the names of the files in it. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/un.h>

#define LEDGER_FILE "state.db"
#define DRAFT_FILE "thinned.new"
#define LOCK_FILE "agent.lock"
#define SOCKET_FILE "agent.sock"

/* Start from STORE_UNOPENED. */
struct store {
	char *path; /* absolute, with no symbolic link in it */
	int dir_fd, lock_fd;
	bool is_snapshot; /* one file is both its only segment and its ledger, and there is no directory */
};
#define STORE_UNOPENED ((struct store){ .dir_fd = -1, .lock_fd = -1 })

/* Takes a directory or a snapshot. */
int store_open(struct store *store, const char *path, struct error *err);
/* For the agent: creates the directory if need be, refuses one that others could tamper with, and locks it.
 */
int store_claim(struct store *store, const char *path, struct error *err);
/* Whether the path still leads to the directory that was claimed, and the lock is still in it. */
bool store_is_claimed(const struct store *store);
/* Claims what is at the path now, or makes it with the group and mode of the old directory. `path` and the
 * number in `dir_fd` do not change, as other threads read them. -ESTALE: the directory is there, but its
 * mount is dead or read-only. */
int store_reclaim(struct store *store, struct error *err);
void store_close(struct store *store);
#define SCOPED_STORE __attribute__((cleanup(store_close))) struct store

struct segment_numbers {
	int64_t *items; /* oldest first */
	size_t count, capacity;
};
struct segment_range {
	int64_t first, last;
};
struct segment_ranges {
	struct segment_range *items; /* oldest first */
	size_t count, capacity;
};
/* The caller frees the items. A thinned file is named after the segments that it was made of. */
struct segment_numbers store_list_segments(const struct store *store);
struct segment_ranges store_list_thinned(const struct store *store);
/* The caller frees these. */
char *store_segment_path(const struct store *store, int64_t number);
char *store_thinned_path(const struct store *store, struct segment_range segments);
char *store_ledger_path(const struct store *store);
char *store_file_path(const struct store *store, const char *name);

/* The agent's socket. It is named through the directory's descriptor, because an address holds only 108
 * bytes. */
struct sockaddr_un store_socket_address(const struct store *store);

/* These take a database together with its log and index. */
int64_t store_file_bytes(const char *path);
void store_file_remove(const char *path);
/* Renames it to NAME.damaged, and warns. */
void store_file_set_aside(const char *path, const struct error *cause);

/* To tell later whether somebody else has removed or changed a file. All 0 if it is missing. */
struct file_stamp {
	int64_t inode, bytes, modified_ns;
};
struct file_stamp store_file_stamp(const char *path, const char *ending);

/* Deletes the logs and indexes whose database is gone. */
void store_remove_strays(const struct store *store);
/* The size of everything in the directory. */
int64_t store_total_bytes(const struct store *store);
/* Deletes one file that was set aside, if one is at least that old. */
bool store_remove_damaged(const struct store *store, int64_t min_age_ms);
