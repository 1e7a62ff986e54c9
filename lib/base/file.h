/* Reads relative to a directory descriptor, so that /proc and /sys can be anywhere. Failures are negative
 * errnos. */
#pragma once

#include "lib/base/buffer.h"

#include <dirent.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* Replaces the buffer's content with the file's. -EFBIG if it holds more than `limit` bytes. */
int file_read(int dir_fd, const char *path, struct buffer *out, size_t limit);
/* The same for an open file, such as standard input. */
int file_read_all(int fd, struct buffer *out, size_t limit);
/* One read, which is all that most kernel files need. NUL-terminates, and gives the length. */
ssize_t file_read_head(int dir_fd, const char *path, char *out, size_t size);
/* A file that holds one whole number. -EBADMSG for anything else. */
int file_read_number(int dir_fd, const char *path, int64_t *out);
/* NUL-terminates, and gives the length. */
ssize_t file_read_link(int dir_fd, const char *path, char *out, size_t size);
int file_write_all(int fd, const void *bytes, size_t length);

/* For reading. NULL with errno set on failure. */
FILE *file_open(int dir_fd, const char *path);
/* Opens for reading what an O_PATH descriptor has located, and gives the descriptor. An untrusted path is
 * located first, so that no pipe or device is ever opened. */
int file_open_located(int located_fd);
/* An O_PATH descriptor, for asking about a path as a process with that root sees it. Before Linux 5.6 a link
 * can lead out of the root, so it is not for reading. */
int file_locate_in_root(int root_fd, const char *path);
/* Gives the descriptor. */
int directory_open(int dir_fd, const char *path);
/* NULL with errno set on failure. */
DIR *directory_list(int dir_fd, const char *path);

/* Each accepts an unopened value (negative, NULL) and leaves one behind. */
void fd_release(int *fd);
void file_release(FILE **file);
void directory_release(DIR **directory);
#define SCOPED_FD __attribute__((cleanup(fd_release))) int
#define SCOPED_FILE __attribute__((cleanup(file_release))) FILE
#define SCOPED_DIR __attribute__((cleanup(directory_release))) DIR
