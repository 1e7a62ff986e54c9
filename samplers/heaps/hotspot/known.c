#include "samplers/heaps/hotspot/known.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define UTIL "java/util/"
#define CONCURRENT "java/util/concurrent/"
#define GUAVA_CACHE "com/google/common/cache/LocalCache$"

const struct known_class PLAIN_CLASS = { "", KNOWN_PLAIN };

static const char PURGE[] = "A cancelled task stays until it is due. Call purge(), or schedule fewer tasks.";
static const char REMOVE_ON_CANCEL[] = "A cancelled task stays until it is due, unless the executor has "
				       "setRemoveOnCancelPolicy(true). Cancel each task that is not needed.";
static const char REMOVE_VALUE[] =
	"Call remove() on the ThreadLocal when a task ends, since a pool's threads live on.";

static const struct known_class CLASSES[] = {
	{ "java/lang/String", KNOWN_TEXT, { "value", "coder" } },
	{ "java/lang/AbstractStringBuilder", KNOWN_TEXT, { "value", "coder", "count" } },
	{ "java/io/ByteArrayOutputStream", KNOWN_TEXT, { "buf", NULL, "count" } },
	{ "java/io/CharArrayWriter", KNOWN_WRAPPER, { "buf" } },
	{ "java/io/StringWriter", KNOWN_WRAPPER, { "buf" } },

	{ UTIL "ArrayList", KNOWN_WRAPPER, { "elementData" } },
	{ UTIL "Vector", KNOWN_WRAPPER, { "elementData" } },
	{ UTIL "ArrayDeque", KNOWN_WRAPPER, { "elements" } },
	{ UTIL "PriorityQueue", KNOWN_WRAPPER, { "queue" } },
	{ UTIL "Arrays$ArrayList", KNOWN_WRAPPER, { "a" } },
	{ UTIL "IdentityHashMap", KNOWN_WRAPPER, { "table" } },
	{ UTIL "EnumMap", KNOWN_WRAPPER, { "vals" } },
	{ UTIL "HashSet", KNOWN_WRAPPER, { "map" } },
	{ UTIL "TreeSet", KNOWN_WRAPPER, { "m" } },
	{ UTIL "Properties", KNOWN_WRAPPER, { "map" } },
	{ UTIL "Timer", KNOWN_WRAPPER, { "queue" }, .remedy = PURGE },
	{ UTIL "TaskQueue", KNOWN_WRAPPER, { "queue" }, .remedy = PURGE },
	{ UTIL "ImmutableCollections$ListN", KNOWN_WRAPPER, { "elements" } },
	{ UTIL "ImmutableCollections$SetN", KNOWN_WRAPPER, { "elements" } },
	{ UTIL "ImmutableCollections$MapN", KNOWN_WRAPPER, { "table" } },
	{ UTIL "Collections$SynchronizedCollection", KNOWN_WRAPPER, { "c" } },
	{ UTIL "Collections$SynchronizedMap", KNOWN_WRAPPER, { "m" } },
	{ UTIL "Collections$UnmodifiableCollection", KNOWN_WRAPPER, { "c" } },
	{ UTIL "Collections$UnmodifiableMap", KNOWN_WRAPPER, { "m" } },
	{ UTIL "Collections$SetFromMap", KNOWN_WRAPPER, { "m" } },
	{ CONCURRENT "ConcurrentHashMap$CollectionView", KNOWN_WRAPPER, { "map" } },
	{ CONCURRENT "ConcurrentSkipListSet", KNOWN_WRAPPER, { "m" } },
	{ CONCURRENT "CopyOnWriteArrayList", KNOWN_WRAPPER, { "array" } },
	{ CONCURRENT "CopyOnWriteArraySet", KNOWN_WRAPPER, { "al" } },
	{ CONCURRENT "ArrayBlockingQueue", KNOWN_WRAPPER, { "items" } },
	{ CONCURRENT "PriorityBlockingQueue", KNOWN_WRAPPER, { "queue" } },
	{ CONCURRENT "DelayQueue", KNOWN_WRAPPER, { "q" } },
	{ CONCURRENT "ScheduledThreadPoolExecutor$DelayedWorkQueue",
	  KNOWN_WRAPPER,
	  { "queue" },
	  .remedy = REMOVE_ON_CANCEL },
	{ CONCURRENT "ForkJoinPool$WorkQueue", KNOWN_WRAPPER, { "array" } },
	{ CONCURRENT "atomic/AtomicReferenceArray", KNOWN_WRAPPER, { "array" } },

	{ UTIL "HashMap", KNOWN_HASH, { "table", "size" }, 4 },
	{ UTIL "LinkedHashMap", KNOWN_HASH, { "table", "size" }, 6 },
	{ UTIL "HashMap$Node", KNOWN_NODE, { "key", "value", "next" } },
	{ UTIL "Hashtable", KNOWN_HASH, { "table", "count" }, 4 },
	{ UTIL "Hashtable$Entry", KNOWN_NODE, { "key", "value", "next" } },
	{ CONCURRENT "ConcurrentHashMap", KNOWN_HASH, { "table", "baseCount", "counterCells" }, 4 },
	{ CONCURRENT "ConcurrentHashMap$Node", KNOWN_NODE, { "key", "val", "next" } },
	{ CONCURRENT "ConcurrentHashMap$TreeBin", KNOWN_NODE, { NULL, NULL, "first" } },
	{ CONCURRENT "ConcurrentHashMap$CounterCell", KNOWN_NUMBER, { "value" } },
	{ GUAVA_CACHE "Segment", KNOWN_HASH, { "table", "count" }, 8 },
	{ GUAVA_CACHE "StrongEntry", KNOWN_NODE, { "key", "valueReference", "next" } },
	{ GUAVA_CACHE "WeakEntry", KNOWN_NODE, { NULL, "valueReference", "next" } },
	{ UTIL "TreeMap", KNOWN_TREE, { "root", "size" }, 6 },
	{ UTIL "TreeMap$Entry", KNOWN_NODE, { "key", "value", "left", "right" } },

	{ UTIL "LinkedList", KNOWN_CHAIN, { "first", "size" }, 3 },
	{ UTIL "LinkedList$Node", KNOWN_NODE, { NULL, "item", "next" } },
	{ CONCURRENT "LinkedBlockingQueue", KNOWN_CHAIN, { "head", "count" }, 2 },
	{ CONCURRENT "LinkedBlockingQueue$Node", KNOWN_NODE, { NULL, "item", "next" } },
	{ CONCURRENT "atomic/AtomicInteger", KNOWN_NUMBER, { "value" } },
	{ CONCURRENT "LinkedBlockingDeque", KNOWN_CHAIN, { "first", "count" }, 3 },
	{ CONCURRENT "LinkedBlockingDeque$Node", KNOWN_NODE, { NULL, "item", "next" } },
	{ CONCURRENT "ConcurrentLinkedQueue", KNOWN_CHAIN, { "head" }, 2 },
	{ CONCURRENT "ConcurrentLinkedQueue$Node", KNOWN_NODE, { NULL, "item", "next" } },
	{ CONCURRENT "ConcurrentLinkedDeque", KNOWN_CHAIN, { "head" }, 3 },
	{ CONCURRENT "ConcurrentLinkedDeque$Node", KNOWN_NODE, { NULL, "item", "next" } },
	{ CONCURRENT "LinkedTransferQueue", KNOWN_CHAIN, { "head" }, 4 },
	{ CONCURRENT "LinkedTransferQueue$Node", KNOWN_NODE, { NULL, "item", "next" } },
	{ CONCURRENT "LinkedTransferQueue$DualNode", KNOWN_NODE, { NULL, "item", "next" } },
	{ CONCURRENT "ConcurrentSkipListMap", KNOWN_CHAIN, { "head" }, 6 },
	{ CONCURRENT "ConcurrentSkipListMap$Index", KNOWN_NODE, { NULL, NULL, "node" } },
	{ CONCURRENT "ConcurrentSkipListMap$Node", KNOWN_NODE, { "key", "val", "next" } },

	{ "java/lang/ref/Reference", KNOWN_REFERENCE, { "referent", "next" } },
	{ "java/lang/ref/Finalizer", KNOWN_FINALIZER, { "next", "prev" } },
	{ UTIL "WeakHashMap", KNOWN_WEAK_HASH, { "table", "size" }, 7 },
	{ UTIL "WeakHashMap$Entry", KNOWN_WEAK_NODE, { "value", "next" } },
	{ "java/lang/ThreadLocal", KNOWN_THREAD_LOCAL, .remedy = REMOVE_VALUE },
	{ "java/lang/ThreadLocal$ThreadLocalMap", KNOWN_WEAK_HASH, { "table", "size" }, 5 },
	{ "java/lang/ThreadLocal$ThreadLocalMap$Entry", KNOWN_WEAK_NODE, { "value" } },

	{ "jdk/internal/ref/Cleaner", KNOWN_BUFFER_CLEANER, { "next", "prev" } },
	{ "jdk/internal/ref/PhantomCleanable", KNOWN_CLEANABLE, { "?next", "?prev", "list", "?node" } },
	{ "jdk/internal/ref/CleanerImpl", KNOWN_CLEANER, { "activeList|phantomCleanableList" } },
	{ "jdk/internal/ref/CleanerImpl$CleanableList", KNOWN_CLEANER_NODE, { NULL, "head" } },
	{ "jdk/internal/ref/CleanerImpl$CleanableList$Node", KNOWN_CLEANER_NODE, { "arr", "next" } },
	{ UTIL "zip/Deflater", KNOWN_DEFLATER, { "zsRef" } },
	{ UTIL "zip/Deflater$DeflaterZStreamRef", KNOWN_NUMBER, { "address" } },
	{ UTIL "zip/Inflater", KNOWN_INFLATER, { "zsRef" } },
	{ UTIL "zip/Inflater$InflaterZStreamRef", KNOWN_NUMBER, { "address" } },
	{ "java/nio/DirectByteBuffer", KNOWN_DIRECT_BUFFER, { "cleaner", "capacity", "fd" } },

	{ "java/lang/Thread",
	  KNOWN_THREAD,
	  { "name", "threadLocals", "inheritableThreadLocals", "?holder" } },
	{ "jdk/internal/vm/StackChunk", KNOWN_STACK_CHUNK, { "size", "sp" } },
	{ "java/lang/Class", KNOWN_MIRROR },
	{ "java/lang/ClassLoader", KNOWN_LOADER },
};

const struct known_class *known_class_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(CLASSES) && (*name == 'j' || text_after(name, GUAVA_CACHE)); i++)
		if (text_equal(name, CLASSES[i].name))
			return &CLASSES[i];
	return NULL;
}
