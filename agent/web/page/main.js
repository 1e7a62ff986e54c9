// Chooses the view, keeps it fresh, and says how old it is.

/** @typedef {(title: string, parts: Child[], options?: ViewRange & {isProvisional?: boolean}) => Promise<void>} Show */
/** @typedef {(show: Show) => Promise<void>} View */

const STATUS_EVERY_MS = 2000;
/** The status comes from memory, so an agent that takes this long for it hangs. */
const HANG_MS = 3000;
const LONGEST_CLICK_MS = 1000;
/** History is read again no sooner than this, nor than so many times what the last reading took. */
const LEAST_REFRESH_MS = 5000;
const REFRESH_PER_READING = 50;

/** @type {Status|null} null while the agent does not answer */
let latestStatus = null;
/** @type {Recording|null} */
let latestRecording = null;
/** @type {Promise<unknown>|null} */
let recordingRead = null;
/** @type {ApiError|null} why there is no status */
let statusError = null;
/** @type {Promise<unknown>|null} */
let pointerReleased = null;
let lastAnswerMs = 0;
let renders = 0;
const shown = { subject: "", verdicts: "", dueMs: 0 };

/** What must reach the reader at once when it changes. */
function verdictsKey() {
	const open = latestStatus?.leaks.map((leak) => [leak.id, leak.state, leak.severity, leak.diagnosis?.time]);
	return JSON.stringify([open?.sort(), latestStatus?.stalled]);
}

/** @returns {View} */
function currentView() {
	const { view } = here();
	if (Object.keys(PANELS).includes(view)) return subjectView;
	const views = new Map(Object.entries({ "": overview, incident: incidentView, list: listView, memory: memoryView }));
	return views.get(view) ?? (() => Promise.reject(new Error("there is no such view")));
}

async function render() {
	const turn = ++renders;
	const beganMs = Date.now();
	const { view, parameters } = here();
	const subject = [view, parameters.id, parameters.pid, parameters.name].join();
	const main = byId("view");
	/** @type {Show} */
	async function show(title, parts, { isProvisional = false, ...range } = {}) {
		// A click on what is replaced between press and release would be lost.
		await pointerReleased;
		if (turn !== renders || (isProvisional && shown.subject === subject && shown.verdicts === verdictsKey()))
			return;
		const top = shown.subject === subject ? scrollY : 0;
		const wasSearching = document.activeElement?.id === "search";
		document.title = printable([title, latestRecording?.hostname, "memfloor"].filter(Boolean).join(" · "));
		showRange(range);
		fill(main, view !== "" && el("nav.back", link(overviewPlace(), "← Overview")), parts);
		drawCharts();
		drawTreemap();
		scrollFlame();
		scrollTo(0, top);
		if (wasSearching) document.getElementById("search")?.focus({ preventScroll: true });
		Object.assign(shown, { subject, verdicts: verdictsKey() });
	}
	shown.dueMs = Infinity;
	main.setAttribute("aria-busy", "true");
	recordingRead = getRecording().then(showRecording, () => null);
	await pinRange()
		.then(() => currentView()(show))
		.catch((error) => show("", [failure(error)]));
	await recordingRead;
	if (turn !== renders) return;
	main.setAttribute("aria-busy", "false");
	const pauseMs = Math.max(
		LEAST_REFRESH_MS,
		1000 * (latestStatus?.interval_seconds ?? 0),
		REFRESH_PER_READING * (Date.now() - beganMs),
	);
	shown.dueMs = Date.now() + pauseMs;
}

/** @param {Recording} recording */
function showRecording(recording) {
	latestRecording = recording;
	fill(byId("hostname"), recording.hostname);
	if (latestStatus) showFreshness(latestStatus, false);
}

/** @param {ApiError|null} error */
function statusErrorWords(error) {
	switch (error?.status) {
		case "gone":
			return "The agent does not answer.";
		case "hangs":
			return "The agent hangs: it takes requests, and leaves them unanswered.";
		case 401:
			return "The token is refused, or the agent now wants one. Reload the page to enter it.";
		default:
			return `The agent refuses to answer: ${error?.message}.`;
	}
}

/** @param {Status|null} status @returns {string[]} */
function warningsOf(status) {
	if (!status) {
		const age = lastAnswerMs ? ` What is shown is ${formatDuration((Date.now() - lastAnswerMs) / 1000)} old.` : "";
		return [statusErrorWords(statusError) + age];
	}
	const end = latestRecording?.end ? ` The charts end at ${formatRecentTime(latestRecording.end)}.` : "";
	return [
		status.stalled && `The agent has stalled. What is shown is ${formatDuration(status.age_seconds)} old.`,
		status.store.error &&
			`Nothing is being recorded: ${status.store.error}.${end} Detection goes on, and open incidents are current.`,
		status.reload_error && `The configuration was not reloaded: ${status.reload_error}.`,
	].flatMap((warning) => warning || []);
}

/** Drawing anew would take away a selection, an open menu or the value under the pointer. */
function isInUse() {
	return (
		!getSelection()?.isCollapsed ||
		!!document.querySelector(
			"main :is(input, select):focus, main :focus-visible, main details[open], :is(.plot, .flame, #map):hover",
		)
	);
}

/** @param {Status|null} status @param {boolean} isHeld */
function showFreshness(status, isHeld) {
	const isLive = !!status && !status.stalled;
	const words = isLive ? `live, ${formatRecentTime(status.time)} ${zoneName(status.time)}` : "not live";
	fill(byId("freshness"), el(isLive ? "i.live" : "i.stale"), isLive && isHeld ? "view held while in use" : words);
	fill(
		byId("warnings"),
		warningsOf(status).map((warning) => el("p", warning)),
	);
	document.body.classList.toggle("outdated", !isLive);
}

/** @param {ApiError} error */
function loseStatus(error) {
	[latestStatus, statusError] = [null, error];
	showFreshness(null, false);
}

async function readStatus() {
	const watch = setInterval(loseStatus, HANG_MS, new ApiError("", "hangs"));
	await ask("status").then((status) => ([latestStatus, lastAnswerMs] = [status, Date.now()]), loseStatus);
	clearInterval(watch);
}

function notePress() {
	pointerReleased = new Promise((resolve) => {
		addEventListener("pointerup", () => setTimeout(resolve), { once: true });
		setTimeout(resolve, LONGEST_CLICK_MS);
	});
}

async function poll() {
	if (!document.hidden || !renders) {
		await readStatus();
		const isMidway = shown.dueMs === Infinity || !!document.querySelector("main input:focus, .plot:active");
		const hasNews = shown.verdicts !== verdictsKey() && !isMidway;
		const isDue = Date.now() >= shown.dueMs && !here().parameters.end;
		showFreshness(latestStatus, isDue && isInUse());
		if (!renders || (latestStatus && (hasNews || (isDue && !isInUse())))) render();
	}
	setTimeout(poll, STATUS_EVERY_MS);
}

addEventListener("DOMContentLoaded", () => {
	followTheme(() => renders && render());
	followRangeBox();
	followTreemap();
	addEventListener("hashchange", () => {
		resetRangeBox();
		render();
	});
	addEventListener("pointerdown", notePress);
	addEventListener("resize", drawCharts);
	if (!bundle) {
		poll();
		return;
	}
	const { begin, end } = bundle.series[0];
	showRecording(bundle.recording);
	fill(
		byId("freshness"),
		begin && end ? `Report on ${formatTime(begin)} to ${formatTime(end)} ${zoneName(end)}` : "Report",
	);
	render();
});
