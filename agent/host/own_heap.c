#include "agent/host/own_heap.h"

#include "agent/host/protection.h"
#include "lib/base/alloc.h"
#include "lib/base/units.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The size and the alignment of every arena's heap but the main one's. */
#define THREAD_HEAP_BYTES ((uintptr_t)(64 * MIB))
enum { TRIMMING_BYTES = 64 * 1024 };
enum { UNCACHED_BYTES = 2048 }; /* a smaller block may be another thread's, from the tcache */

static char *first_break;

__attribute__((constructor)) static void note_first_break(void)
{
	first_break = sbrk(0);
}

static struct own_heap main_heap(void)
{
	return (struct own_heap){ first_break, (size_t)((char *)sbrk(0) - first_break) };
}

static struct own_heap find_heap(void)
{
	if (syscall(SYS_gettid) == getpid())
		return main_heap();
	SCOPED char *block = xcalloc(1, UNCACHED_BYTES);
	/* With few cores a thread may share the main arena, which must stay locked while it samples. */
	if ((uintptr_t)block - (uintptr_t)first_break < main_heap().bytes)
		return (struct own_heap){ 0 };
	return (struct own_heap){ (void *)((uintptr_t)block & -THREAD_HEAP_BYTES), THREAD_HEAP_BYTES };
}

struct own_heap own_heap_unlock(void)
{
	struct own_heap heap = protection_has_locked_memory() ? find_heap() : (struct own_heap){ 0 };
	if (heap.bytes)
		munlock(heap.start, heap.bytes);
	return heap;
}

void own_heap_trim(struct own_heap heap)
{
	/* The top of a thread's heap is trimmed only by a large free(). */
	void *volatile block = malloc(TRIMMING_BYTES);
	free(block);
	malloc_trim(0);
	/* The break may have moved. */
	heap = heap.start == first_break ? main_heap() : heap;
	if (heap.bytes)
		mlock2(heap.start, heap.bytes, MLOCK_ONFAULT);
}
