import com.google.common.cache.*;
import java.util.*;
import java.util.concurrent.TimeUnit;

/** Fills two of Guava's caches, prints a line, and exits when its input ends. */
public class Caches {
    static class Session { final byte[] cart = new byte[1000]; }

    static final List<Object> KEYS = new ArrayList<>();
    static final Cache<Object, Session> ORDERED = CacheBuilder.newBuilder().expireAfterAccess(1, TimeUnit.DAYS).build();
    static final Cache<Object, Session> WEAK = CacheBuilder.newBuilder().weakKeys().build();

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 10000; i++) {
            KEYS.add(new Object());
            ORDERED.put(i, new Session());
            WEAK.put(KEYS.get(i), new Session());
        }
        System.out.println("ready");
        System.in.read();
    }
}
