#pragma once

#include <pthread.h>

/* Starts a named thread with a small stack and every signal blocked. Gives 0 or a negative errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

static inline void mutex_release(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

static inline pthread_mutex_t *mutex_acquire(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

/* Holds the mutex until the end of the scope. */
#define SCOPED_LOCK __attribute__((cleanup(mutex_release), unused)) pthread_mutex_t
#define HOLD(mutex) SCOPED_LOCK *held = mutex_acquire(mutex) // NOLINT(bugprone-macro-parentheses)
