#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a named thread with a small stack and every signal blocked. Gives 0 or a negative errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* For a condition that is waited for until a moment of clock_awake_ms(). The wait gives false once that has
 * come. */
void condition_init(pthread_cond_t *condition);
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t awake_ms);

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
