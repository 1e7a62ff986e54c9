// The time range of a view, and the bar that shows and changes it. The bar is outside the view, so that neither a
// refresh nor a failure takes it away.

/** @typedef {{begin?: string, end?: string}} Span as the API takes it */
/** @typedef {{own?: Span, series?: Series}} ViewRange the range that a view has by itself, and what it charts */

const RANGES = ["15m", "1h", "6h", "1d", "7d", "all"];
const USUAL_RANGE = "1d";
/** A chart shows only the part of the range that has samples, if that is less than this. */
const LEAST_FILLED = { pinned: 0.25, open: 0.9 };

/** What the box was last given, so that anything else in it is the reader's. */
let rangeWords = "";

/** @param {string|undefined} time @returns {number} NaN unless it is in epoch seconds */
function pinned(time) {
	return /^\d{9,10}(\.\d+)?$/.test(time ?? "") ? Number(time) : NaN;
}

/** @param {string|undefined} begin @returns {number} the length of a range such as "6h", which ends now; else NaN */
function slidingSeconds(begin) {
	const [, count, unit] = begin?.match(/^(\d+)([a-z])$/) ?? [];
	return Number(count) * (DURATIONS.find(([name]) => name === unit)?.[1] ?? NaN);
}

/** @returns {Span} without an incident's, which only its view knows */
function ownSpan() {
	return bundle || ["process", "incident"].includes(here().view) ? {} : { begin: USUAL_RANGE };
}

/**
 * As a link to another view carries it.
 * @param {Span} [own]
 * @returns {Span}
 */
function rangeInForce(own = ownSpan()) {
	const { begin, end } = here().parameters;
	return begin || end ? { begin, end } : own;
}

/** @param {Span} [own] @returns {Span} */
function chosenSpan(own) {
	const { begin, end } = rangeInForce(own);
	return { begin: begin === "all" ? undefined : begin, end };
}

/** Whether the reader has asked about a particular time. */
function isRangePinned() {
	const { begin, end } = here().parameters;
	return !!end || pinned(begin) > 0;
}

/**
 * The agent reads the times, so they are spelled as on the command line.
 * @param {string} text
 * @returns {Promise<Place["parameters"]>}
 */
async function readRange(text) {
	const short = text
		.toLowerCase()
		.replace(/^last (\d*) ?(second|minute|hour|day)s?$/, (_, count, unit) => `${count || 1}${unit[0]}`)
		.replace(/^last /, "");
	if (!text || short === "all" || slidingSeconds(short) > 0) return { begin: short, end: null };
	/** @type {Record<"begin"|"end", number|null>} */
	const { begin, end } = await ask("range", { text });
	return { begin: begin ? begin.toFixed(3) : "all", end: end?.toFixed(3) };
}

/** @param {string} [problem] */
function showRangeProblem(problem) {
	byId("range-box").setAttribute("aria-invalid", String(!!problem));
	fill(byId("range-problem"), problem && `${problem[0].toUpperCase()}${problem.slice(1)}.`);
}

/** A link must mean the same tomorrow, so times such as "10m ago" or "23:50" in the URL become absolute. */
async function pinRange() {
	const { begin = "all", end } = here().parameters;
	const isOpen = !end && (begin === "all" || slidingSeconds(begin) > 0 || pinned(begin) > 0);
	if (bundle || isOpen || (begin === "all" ? 0 : pinned(begin)) <= pinned(end)) return;
	const text = begin === "all" ? `until ${end}` : [begin, end].filter(Boolean).join(" to ");
	const asked = location.hash;
	const range = await readRange(text).catch((/** @type {ApiError} */ error) => {
		if (error.status !== 400) throw error;
		rangeBox().value = text;
		showRangeProblem(error.message);
		return { begin: null, end: null };
	});
	if (location.hash === asked) history.replaceState(null, "", placeHash(hereWith(range)));
}

/**
 * The time axis of a chart. A report cannot ask again, so it zooms into what it has.
 * @param {Series} series
 * @returns {[number, number]}
 */
function timeRange(series) {
	const { begin, end } = here().parameters;
	const first = series.begin ?? 0;
	// An exit or a kill comes just after the last sample.
	const last = Math.max(series.end ?? 0, series.events.at(-1)?.time ?? 0, first + 1);
	const to = pinned(end) || last;
	const from = pinned(begin) || to - slidingSeconds(begin);
	const isFilled = last - first >= (to - from) * (end ? LEAST_FILLED.pinned : LEAST_FILLED.open);
	return from < to && (bundle || isFilled || (end && series.time.length < 3)) ? [from, to] : [first, last];
}

/** @param {number} begin @param {number} end in epoch seconds */
function zoomed(begin, end) {
	return hereWith({ begin: begin.toFixed(3), end: Math.max(end, begin + 1).toFixed(3) });
}

/** @returns {[number, number]} */
function recordedRange() {
	const { begin, end } = bundle?.series[0] ?? latestRecording ?? {};
	return [begin ?? NaN, Math.max(end ?? NaN, latestStatus?.store.error ? 0 : (latestStatus?.time ?? 0))];
}

/**
 * Moves each end by a share of the range's length. Neither leaves the recording, and a step keeps the length.
 * @param {Series|undefined} series
 * @param {number} early
 * @param {number} late
 * @returns {Place}
 */
function moved(series, early, late) {
	const asked = here().parameters;
	const [first, last] = recordedRange();
	const isCharted = !!series?.time.length && ((early > 0 && late < 0) || !(pinned(asked.begin) < pinned(asked.end)));
	const earliest = Math.max(first, last - slidingSeconds(rangeInForce().begin) || first);
	const [begin, end] = isCharted ? timeRange(series) : [pinned(asked.begin) || earliest, pinned(asked.end) || last];
	// A range that ends in the present stays there, though a sample has come since it was read.
	const room = asked.end || last - end > (end - begin) / 10 ? Math.max(last - end, 0) : 0;
	const back = Math.max(early * (end - begin), Math.min(first - begin, 0));
	const on = Math.min(late * (end - begin), room);
	const step = early < 0 ? back : on;
	const [from, to] = early === late ? [step, step] : [back, on];
	return from || to ? zoomed(begin + from, end + to) : here();
}

/**
 * For those who cannot drag, and for the way back out.
 * @param {Series|undefined} series
 */
function zoomChoices(series) {
	/** @type {[string, string, number, number][]} */
	const moves = [
		["←", "Earlier", -0.5, -0.5],
		["−", "Zoom out", -0.5, 0.5],
		["+", "Zoom in", 0.25, -0.25],
		["→", "Later", 0.5, 0.5],
	];
	return el(
		"nav.choices",
		moves.map(([sign, title, early, late]) =>
			Object.assign(
				link(() => moved(series, early, late), sign),
				{ title, ariaLabel: title },
			),
		),
	);
}

/** @param {number} begin @param {number} end */
function timesWords(begin, end) {
	const [date, clock] = dateAndClock(end);
	return `${formatTime(begin)} to ${date === dateAndClock(begin)[0] ? clock : formatTime(end)}`;
}

/**
 * As the box would take it back.
 * @param {Span} span
 */
function spanWords({ begin, end }) {
	if (pinned(begin) > 0) return end ? timesWords(Number(begin), Number(end)) : `since ${formatTime(Number(begin))}`;
	if (end) return `until ${formatTime(Number(end))}`;
	return slidingSeconds(begin) > 0 ? `last ${begin}` : "all";
}

function rangeBox() {
	return /** @type {HTMLInputElement} */ (byId("range-box"));
}

/** @param {ViewRange} range */
function showRange({ own = ownSpan(), series }) {
	const span = rangeInForce(own);
	const box = rangeBox();
	const reported = bundle && (series?.time.length ? timeRange(series) : recordedRange());
	const words = reported?.[0] ? timesWords(...reported) : spanWords(span);
	if (box.value === rangeWords) box.value = words;
	rangeWords = words;
	const isPlain = bundle || (pinned(span.begin) > 0 && span.end);
	fill(byId("range-times"), !isPlain && !!series?.begin && !!series.end && timesWords(series.begin, series.end));
	const { begin, end } = here().parameters;
	const ownLabel = bundle ? "whole report" : here().view === "incident" && "incident";
	/** @type {Choice[]} */
	const presets = (bundle ? [] : RANGES).map((label) => [
		label,
		() => hereWith({ begin: label, end: null }),
		!span.end && label === (span.begin ?? "all"),
	]);
	if (ownLabel) presets.unshift([ownLabel, () => hereWith({ begin: null, end: null }), !begin && !end]);
	fill(byId("range-tools"), zoomChoices(series), choices(presets));
	byId("range").hidden = false;
	Object.assign(byId("home"), { href: placeHash(overviewPlace()) });
}

/** Lets the next view fill the box. */
function resetRangeBox() {
	rangeBox().value = rangeWords;
	showRangeProblem();
}

function followRangeBox() {
	const box = rangeBox();
	box.readOnly = !!bundle;
	box.onchange = async () => {
		try {
			const range = await readRange(tidied(box.value));
			resetRangeBox();
			go(hereWith(range));
		} catch (error) {
			showRangeProblem(/** @type {Error} */ (error).message);
		}
	};
}
