/* A native library that the interpreters call, and that loses memory. */
#include <stdlib.h>
#include <string.h>

void decode_image(void);

static void *volatile latest;

void decode_image(void)
{
	latest = memset(malloc(3000), 1, 3000);
}
