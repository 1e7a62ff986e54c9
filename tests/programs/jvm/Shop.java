import java.io.*;
import java.lang.ref.*;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.*;
import java.util.zip.Deflater;

/**
 * Shop leak|heal STEPS_A_SECOND CASE...: each step of a case keeps about 2 KB, unless it is healed. It prints a line when it
 * is ready, and exits when its input ends. -Dcache=N adds N products, and -Dgarbage=N makes N KB of garbage a step.
 */
public class Shop {
    static boolean leaks;
    static volatile Object sink;

    static class Order {
        final String id = "private-" + ThreadLocalRandom.current().nextLong();
        final byte[] body = new byte[2000];
    }

    static class Product {
        final String name;
        final long[] sales = new long[12];
        Product(int i) { name = "product-" + i; }
    }

    /** Equal to none but itself. */
    static class Key {
        final String customer = "private-customer";
        final long[] filters = new long[30];
    }

    static class Bus {
        static final Bus INSTANCE = new Bus();
        final List<Consumer<String>> listeners = new CopyOnWriteArrayList<>();
    }

    static class Link {
        final Order order = new Order();
        Link next;
    }

    static class Ledger { final Map<Long, Order> entries = new TreeMap<>(); }

    static class Server { final Deque<Order> recent = new ConcurrentLinkedDeque<>(); }

    static class Session { final Order order = new Order(); }

    static class Archive { final Deflater deflater = new Deflater(); }

    static class Job implements Runnable {
        final byte[] body = new byte[2000];
        public void run() { sink = body; }
    }

    static class Handle implements Runnable {
        final byte[] body = new byte[2000];
        public void run() {}
    }

    static class Poll extends TimerTask {
        public void run() {}
    }

    static class Tenant { final List<Order> history = new ArrayList<>(); }

    static class Account { final Tenant owner = new Tenant(); }

    public static class Plugin implements Runnable {
        static final byte[] TABLE = new byte[8000];
        public void run() {}
    }

    static class PluginLoader extends ClassLoader {
        static byte[] code;
        Class<?> define() throws IOException {
            if (code == null)
                code = Shop.class.getResourceAsStream("Shop$Plugin.class").readAllBytes();
            return defineClass("Shop$Plugin", code, 0, code.length);
        }
    }

    static final Map<Integer, Product> PRODUCTS = new HashMap<>();
    static final Map<String, Order> ORDERS = new ConcurrentHashMap<>();
    static final Map<Key, byte[]> RESULTS = Collections.synchronizedMap(new HashMap<>());
    static final Set<Order> SEEN = new LinkedHashSet<>();
    static final Map<Long, Order> BY_TIME = new ConcurrentSkipListMap<>();
    static final List<Order> UNDO = new LinkedList<>();
    static final Map<Integer, Tenant> TENANTS = new HashMap<>();
    static final Map<Integer, Account> ACCOUNTS = new HashMap<>();
    static final Map<String, Object> BEANS = new ConcurrentHashMap<>();
    static final Map<Session, List<Session>> ATTRIBUTES = new WeakHashMap<>();
    static final Map<Object, Order> WEAK = new WeakHashMap<>();
    static final List<Reference<byte[]>> SOFT = new ArrayList<>(Collections.nCopies(20000, null));
    static final Map<Long, Order> RECENT = new LinkedHashMap<>(16, 0.75f, true) {
        protected boolean removeEldestEntry(Map.Entry<Long, Order> eldest) { return size() > 3000; }
    };
    static final ThreadLocal<List<Order>> TRAIL = ThreadLocal.withInitial(ArrayList::new);
    static final ExecutorService WORKERS = Executors.newFixedThreadPool(4);
    static final ExecutorService MAILER = new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>());
    static final ScheduledThreadPoolExecutor TIMEOUTS = new ScheduledThreadPoolExecutor(1);
    static final StringBuilder LOG = new StringBuilder();
    static final List<Runnable> PLUGINS = new ArrayList<>();
    static final List<Archive> ARCHIVES = new ArrayList<>();
    static final List<ByteBuffer> BUFFERS = new ArrayList<>();
    static final Cleaner CLEANER = Cleaner.create();
    static Link links;

    static <T> void keep(Collection<T> collection, T item) {
        collection.add(item);
        if (!leaks)
            collection.remove(item);
    }

    static <K, V> void keep(Map<K, V> map, K key, V value) {
        map.put(key, value);
        if (!leaks)
            map.remove(key);
    }

    static void pack(Deflater deflater) {
        deflater.setInput(new byte[100]);
        deflater.finish();
        deflater.deflate(new byte[100]);
        if (!leaks)
            deflater.end();
    }

    static void prepare(String name) {
        for (int i = 0; i < 3000; i++) {
            if (name.equals("tenant"))
                TENANTS.put(i, new Tenant());
            if (name.equals("bean"))
                BEANS.put("bean-" + i, i == 1234 ? new Ledger() : new Product(i));
            if (name.equals("recent"))
                RECENT.put(-1L - i, new Order());
        }
        for (int i = 0; name.equals("account") && i < 60000; i++)
            ACCOUNTS.put(i, new Account());
        if (name.equals("queue") && leaks)
            MAILER.submit(() -> new LinkedBlockingQueue<>().take());
        TIMEOUTS.setRemoveOnCancelPolicy(!leaks);
    }

    static void step(String name, long n, List<Order> local, Server server) throws Exception {
        switch (name) {
        case "map": keep(ORDERS, "private-" + n, new Order()); break;
        case "key": keep(RESULTS, new Key(), new byte[1800]); break;
        case "set": keep(SEEN, new Order()); break;
        case "skiplist": keep(BY_TIME, n, new Order()); break;
        case "list": keep(UNDO, new Order()); break;
        case "tenant": keep(TENANTS.get(777).history, new Order()); break;
        case "account": keep(ACCOUNTS.get(43210).owner.history, new Order()); break;
        case "bean": keep(((Ledger) BEANS.get("bean-1234")).entries, n, new Order()); break;
        case "local": keep(local, new Order()); break;
        case "server": keep(server.recent, new Order()); break;
        case "threadlocal": WORKERS.execute(() -> keep(TRAIL.get(), new Order())); break;
        case "queue": MAILER.submit(new Job()); break;
        case "timeout": TIMEOUTS.schedule(new Job(), 1, TimeUnit.DAYS); if (!leaks) TIMEOUTS.getQueue().clear(); break;
        case "builder": LOG.append("private ".repeat(250)).setLength(leaks ? LOG.length() : 0); break;
        case "listener": {
            byte[] view = new byte[2000];
            keep(Bus.INSTANCE.listeners, event -> sink = view);
            break;
        }
        case "links": {
            Link link = new Link();
            link.next = leaks ? links : null;
            links = link;
            break;
        }
        case "weakkey": {
            Session session = new Session();
            ATTRIBUTES.put(session, List.of(leaks ? session : new Session()));
            break;
        }
        case "cleaner": {
            Handle handle = new Handle();
            CLEANER.register(handle, leaks ? handle : new Job());
            break;
        }
        case "loader":
            if (n % 8 == 0)
                keep(PLUGINS, (Runnable) new PluginLoader().define().getConstructor().newInstance());
            break;
        case "timer":
            if (n % 12 == 0) {
                Timer timer = new Timer(true);
                timer.schedule(new Poll(), 1, 3600_000);
                if (!leaks)
                    timer.cancel();
            }
            break;
        case "archive":
            if (n % 32 == 0) {
                Archive archive = new Archive();
                pack(archive.deflater);
                keep(ARCHIVES, archive);
            }
            break;
        case "buffer": if (n % 8 == 0 && leaks) BUFFERS.add(ByteBuffer.allocateDirect(16000)); break;
        case "dropped-deflater": if (n % 8 == 0) pack(new Deflater()); break;
        case "dropped-buffer": if (n % 8 == 0 && leaks) sink = ByteBuffer.allocateDirect(64000); break;
        case "weak": WEAK.put(new Object(), new Order()); break;
        case "soft": SOFT.set((int) (n % SOFT.size()), new SoftReference<>(new byte[2000])); break;
        case "recent": RECENT.put(n, new Order()); break;
        default: throw new IllegalArgumentException(name);
        }
    }

    static void serve(double stepsPerSecond, List<String> names) throws Exception {
        List<Order> local = new ArrayList<>();
        Server server = new Server();
        int garbage = Integer.getInteger("garbage", 0);
        for (long n = 0, start = System.nanoTime();; Thread.sleep(20)) {
            for (; n < 100 + (System.nanoTime() - start) / 1e9 * stepsPerSecond; n++) {
                for (String name : names)
                    step(name, n, local, server);
                for (int i = 0; i < garbage; i += 8)
                    sink = new byte[8192];
                if (n == 99)
                    System.out.println("ready");
            }
        }
    }

    public static void main(String[] args) throws Exception {
        List<String> names = List.of(args).subList(2, args.length);
        leaks = args[0].equals("leak");
        new Thread(() -> {
            try {
                System.in.readAllBytes();
            } catch (IOException ignored) {
            }
            Runtime.getRuntime().halt(0);
        }, "input").start();
        for (int i = 0; i < Integer.getInteger("cache", 0); i++)
            PRODUCTS.put(i, new Product(i));
        names.forEach(Shop::prepare);
        serve(Double.parseDouble(args[1]), names);
    }
}
