/* A JVM's attach socket, in the /tmp of its own root. A JVM talks only to its own user, so the sampler takes
 * on that user's ids for each step there. */
#pragma once

#include "samplers/target/target.h"

/* Release it with jvm_door_close. */
struct jvm_door {
	const struct target *target;
	struct target_identity identity;
	int tmp_fd;
};

int jvm_door_open(struct jvm_door *door, const struct target *target, struct error *err);
void jvm_door_close(struct jvm_door *door);
/* Gives a descriptor, or -ENOENT if nobody listens. Any other listener than the target is an error. */
int jvm_door_connect(const struct jvm_door *door, struct error *err);
/* Leaves the file that makes the JVM take SIGQUIT for a request to listen, sends that, and connects. The
 * caller must know that the process handles the signal so. */
int jvm_door_knock(const struct jvm_door *door, struct error *err);

/* Sends a command with one argument, and reads the answer. */
int jvm_socket_ask(int socket_fd, const char *command, const char *argument, struct buffer *answer,
                   struct error *err);
