// Keeps sessions in a map. The first argument says what leaks: nothing, objects or buffers.
const LIVE_SESSIONS = 2000;
const leak = process.argv[2];
const sessions = new Map();
let opened = 0;

function serve(count, forgets) {
	for (const end = opened + count; opened < end; opened++) {
		const items = () => Array.from({ length: 100 }, (_, i) => `item ${opened} ${i}`);
		sessions.set(opened, leak === "buffers" ? Buffer.alloc(9000, 1) : items());
		if (forgets) sessions.delete(opened - LIVE_SESSIONS);
	}
}

serve(10 * LIVE_SESSIONS, true);
console.log("ready");
setInterval(() => serve(10, leak === "nothing"), 10);
setTimeout(() => process.exit(), 600000);
