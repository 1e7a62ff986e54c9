// Keeps sessions in a map. The first argument says what leaks: nothing, objects or buffers.
const LIVE_SESSIONS = 2000;
const leak = process.argv[2];
const sessions = new Map();
let opened = 0;

function serveUntil(count) {
	for (; opened < count; opened++) {
		// A longer number would make a string of 13 characters, which V8 stores at another size.
		const items = () => Array.from({ length: 100 }, (_, i) => `item ${opened % 1000} ${i}`);
		sessions.set(opened, leak === "buffers" ? Buffer.alloc(9000, 1) : items());
		if (leak === "nothing") sessions.delete(opened - LIVE_SESSIONS);
	}
}

serveUntil(2 * LIVE_SESSIONS);
console.log("ready");
const started = performance.now();
setInterval(() => serveUntil(2 * LIVE_SESSIONS + performance.now() - started), 10);
setTimeout(() => process.exit(), 600000);
