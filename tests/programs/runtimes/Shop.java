import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.Inflater;

/** Keeps sessions in a static map. The argument says what leaks: nothing, sessions, classes, buffers or inflaters. */
public class Shop {
	private static final int SESSIONS_PER_TICK = 10, TICK_MS = 20, TICKS = 30000, LIVE_SESSIONS = 2000;

	private static final Map<String, Session> sessions = new HashMap<>();
	private static final List<Object> kept = new ArrayList<>();
	private static long opened;
	static volatile Object page;

	static class Session {
		final byte[] basket = new byte[500];
	}

	static class PluginLoader extends ClassLoader {}

	private static void serve(boolean forgets) {
		sessions.put("session-" + opened, new Session());
		if (forgets)
			sessions.remove("session-" + (opened - LIVE_SESSIONS));
		opened++;
		page = new byte[8000];
	}

	public static void main(String[] arguments) throws InterruptedException {
		String leak = arguments[0];
		while (opened < LIVE_SESSIONS)
			serve(true);
		System.out.println("ready");
		for (int tick = 0; tick < TICKS; tick++) {
			for (int i = 0; i < SESSIONS_PER_TICK; i++)
				serve(!leak.equals("sessions"));
			if (leak.equals("classes"))
				kept.add(Proxy.newProxyInstance(new PluginLoader(), new Class<?>[] {Runnable.class}, (self, method, values) -> null));
			if (leak.equals("buffers"))
				kept.add(ByteBuffer.allocateDirect(50000));
			if (leak.equals("inflaters"))
				kept.add(new Inflater());
			Thread.sleep(TICK_MS);
		}
	}
}
