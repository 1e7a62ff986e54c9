// Times, verdicts, and the numbers that only the browser knows, such as a chart's. The agent words all others.

const HOUR = 3600;
const DAY = 24 * HOUR;

/** @param {number} value */
function formatNumber(value) {
	const size = Math.abs(value);
	if (size >= 1e4)
		return size >= 1e6 ? `${Number((value / 1e6).toPrecision(3))}M` : `${Number((value / 1e3).toPrecision(3))}k`;
	return String(size >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

/** @param {number} bytes @returns {[number, string]} */
function scaledBytes(bytes) {
	let unit = 0;
	for (; Math.abs(bytes) >= SIZES.nextUnitFrom && unit + 1 < SIZES.names.length; unit++) bytes /= SIZES.step;
	return [bytes, SIZES.names[unit]];
}

/**
 * As size_format() does it, whose printf rounds a tie to even.
 * @param {number} bytes
 */
function formatBytes(bytes) {
	const [value, unit] = scaledBytes(bytes);
	const digits = unit === SIZES.names[0] || Math.abs(value) >= SIZES.wholeFrom ? 0 : 1;
	const style = { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" };
	return `${value.toLocaleString("en-US", style)} ${unit}`;
}

/**
 * As duration_format() does it, from a second up.
 * @param {number} seconds
 */
function formatDuration(seconds) {
	const parts = DURATIONS.map(([, size], i) => Math.floor((seconds % (DURATIONS[i - 1]?.[1] ?? Infinity)) / size));
	const first = parts.findIndex((part) => part > 0);
	const words = parts.map((part, i) => (part ? part + DURATIONS[i][0] : ""));
	return first < 0 ? "0s" : words.slice(first, first + 2).join("");
}

/** @param {number} seconds of CPU time, or of waiting */
function formatSeconds(seconds) {
	return seconds < 60 ? `${seconds.toFixed(seconds && seconds < 1 ? 2 : 1)}s` : formatDuration(seconds);
}

/** @param {number} bytes */
function formatChange(bytes) {
	return `${bytes > 0 ? "+" : ""}${formatBytes(bytes)}`;
}

/** @param {number} share */
function formatShare(share) {
	return share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** @param {number} time */
function browserOffset(time) {
	return -60 * new Date(time * 1000).getTimezoneOffset();
}

/**
 * Times are the host's, as in its logs and in the agent's sentences. A browser in the same zone also knows its
 * daylight saving.
 * @param {number} time
 */
function zoneOffset(time) {
	const host = latestRecording?.utc_offset_seconds;
	return host === undefined || host === browserOffset(Date.now() / 1000) ? browserOffset(time) : host;
}

/** @param {number} time */
function zoneName(time) {
	const offset = zoneOffset(time);
	const clock = new Date(Math.abs(offset) * 1000).toISOString().slice(11, 16);
	return offset ? `UTC${offset < 0 ? "-" : "+"}${clock}` : "UTC";
}

/** @param {number} time in epoch seconds @returns {[string, string]} the date and the time of day */
function dateAndClock(time) {
	const text = new Date((time + zoneOffset(time)) * 1000).toJSON() ?? "?";
	return [text.slice(0, 10), text.slice(11, 19)];
}

/** @param {number} time */
function formatTime(time) {
	return dateAndClock(time).join(" ");
}

/**
 * Today needs no date, except in a report, which may be read on any day.
 * @param {number} time
 */
function formatRecentTime(time) {
	const [date, clock] = dateAndClock(time);
	return !bundle && date === dateAndClock(Date.now() / 1000)[0] ? clock : `${date} ${clock}`;
}

/** @param {number} count @param {string} one @param {string} [many] */
function counted(count, one, many = `${one}s`) {
	return `${count} ${count === 1 ? one : many}`;
}

/**
 * What follows the name.
 * @param {Incident} incident
 */
function verdictWords({ state, words }) {
	const tense = bundle ? "was" : "is";
	return words.outcome ?? `${state === "leaking" ? tense : "may be"} leaking ${words.signal}`;
}

/** @param {Incident} incident */
function incidentBadge({ closed, state, severity, words }) {
	/** @type {Record<string, string|undefined>} */
	const tones = { killed: ".critical", recurred: ".warning", fixed: ".good" };
	if (closed)
		return el(`span.badge${tones[words.state] ?? ""}`, words.state === "killed" ? "OOM-killed" : words.state);
	const tone = severity === "info" && state === "leaking" ? "notice" : severity;
	return el(`span.badge.${tone}`, severity === "info" ? words.state : `${words.state}, ${severity}`);
}

/** @param {Incident} incident */
function followUpWords({ follow_up: followUp }) {
	return followUp?.result === "waiting" && followUp.pid ? "checking the fix" : null;
}

/** @param {Series|SubjectList} answer */
function thinningWords({ resolution_seconds: seconds }) {
	return seconds ? `Old samples are thinned: each covers up to ${formatDuration(seconds)} before it. ` : "";
}

/** @param {string} kind of a subject that has gone */
function goneWord(kind) {
	return { process: "exited", service: "stopped" }[kind] ?? "removed";
}
