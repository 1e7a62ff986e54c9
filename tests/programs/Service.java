import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/**
 * A service with a steady load. It is healthy unless a system property makes it leak. Sizes are in KiB a second.
 *
 * <pre>
 * garbage          dies at once
 * garbage.rise     is added to garbage every second, as traffic that grows would be
 * sessions         lives for session.seconds, so some of it dies in the old generation
 * cache            replaces random entries of a full cache of cache.size KiB
 * leak             is kept for ever
 * direct           is kept for ever, outside the heap
 * block            KiB in each object of garbage
 * classes          loaded a second, each by its own loader; with keep.classes, for ever
 * gc.seconds       between calls of System.gc()
 * seconds          until it exits
 * gate             if true, it prints "ready" and waits for a line before it begins
 * </pre>
 */
public class Service {
	private static final int TICKS_PER_SECOND = 10;
	private static final int BLOCK_BYTES = 1008; // 1 KiB with the array's header

	private static final List<Object> kept = new ArrayList<>();
	private static final ArrayDeque<Object> sessions = new ArrayDeque<>();
	private static final byte[][] cache = allocate(Integer.getInteger("cache.size", 0));
	private static final Random random = new Random(1);
	static volatile Object latest;

	public static class Plugin {}

	private static class PluginLoader extends ClassLoader {
		Class<?> load(byte[] code) {
			return defineClass(null, code, 0, code.length);
		}
	}

	private static int perTick(String property, int usual) {
		return Integer.getInteger(property, usual) / TICKS_PER_SECOND;
	}

	private static byte[][] allocate(int kibibytes) {
		return new byte[kibibytes][BLOCK_BYTES];
	}

	private static byte[] pluginCode() throws IOException {
		try (InputStream in = Service.class.getResourceAsStream("Service$Plugin.class")) {
			byte[] code = new byte[in.available()];
			new DataInputStream(in).readFully(code);
			return code;
		}
	}

	private static void serve(byte[] pluginCode, int tick) {
		int block = Integer.getInteger("block", 1);
		int garbage = perTick("garbage", 20000) + perTick("garbage.rise", 0) * tick / TICKS_PER_SECOND;
		for (int left = garbage; left > 0; left -= block)
			latest = new byte[block * BLOCK_BYTES];
		for (int i = perTick("cache", 0); i > 0; i--)
			cache[random.nextInt(cache.length)] = new byte[BLOCK_BYTES];
		sessions.add(allocate(perTick("sessions", 0)));
		if (sessions.size() > Integer.getInteger("session.seconds", 5) * TICKS_PER_SECOND)
			sessions.remove();
		if (perTick("leak", 0) > 0)
			kept.add(allocate(perTick("leak", 0)));
		if (perTick("direct", 0) > 0)
			kept.add(ByteBuffer.allocateDirect(perTick("direct", 0) * 1024));
		for (int i = perTick("classes", 0); i > 0; i--) {
			latest = new PluginLoader().load(pluginCode);
			if (Boolean.getBoolean("keep.classes"))
				kept.add(latest);
		}
	}

	public static void main(String[] arguments) throws Exception {
		byte[] pluginCode = pluginCode();
		int ticks = Integer.getInteger("seconds", 600) * TICKS_PER_SECOND;
		int ticksBetweenCollections = Integer.getInteger("gc.seconds", 0) * TICKS_PER_SECOND;
		if (Boolean.getBoolean("gate")) {
			System.out.println("ready");
			System.in.read();
		}
		long start = System.nanoTime();
		for (int tick = 1; tick <= ticks; tick++) {
			serve(pluginCode, tick);
			if (ticksBetweenCollections > 0 && tick % ticksBetweenCollections == 0)
				System.gc();
			Thread.sleep(Math.max(0, tick * 1000L / TICKS_PER_SECOND - (System.nanoTime() - start) / 1000000));
		}
	}
}
