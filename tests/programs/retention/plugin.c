/* A shared library with a list that only grows. */
#include <stdlib.h>

void plugin_subscribe(void);

static void *volatile subscribers;

void plugin_subscribe(void)
{
	void **subscriber = calloc(1, 328);
	*subscriber = subscribers;
	subscribers = subscriber;
}
