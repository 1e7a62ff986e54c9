// The time range of a view, and the ways to change it.

/** @typedef {{begin?: string, end?: string}} Span as the API takes it */

const RANGES = ["15m", "1h", "6h", "1d", "7d", "all"];

/**
 * The range that the URL asks for.
 * @param {Span} otherwise
 * @returns {Span}
 */
function chosenSpan(otherwise) {
	const { begin, end } = here().parameters;
	if (begin === "all") return {};
	return begin || end ? { begin, end } : otherwise;
}

/**
 * A report cannot ask again, so it zooms into what it has.
 * @param {Series} series
 * @returns {[number, number]}
 */
function timeRange(series) {
	const { begin, end } = here().parameters;
	if (bundle && Number(begin) < Number(end)) return [Number(begin), Number(end)];
	// An exit or a kill comes just after the last sample.
	return [series.begin ?? 0, Math.max(series.end ?? 0, series.events.at(-1)?.time ?? 0, (series.begin ?? 0) + 1)];
}

/** @param {number} begin @param {number} end in epoch seconds */
function zoomed(begin, end) {
	return hereWith({ begin: begin.toFixed(1), end: Math.max(end, begin + 1).toFixed(1) });
}

/**
 * For those who cannot drag, and for the way back out.
 * @param {Series} series
 */
function zoomChoices(series) {
	const [begin, end] = timeRange(series);
	const half = (end - begin) / 2;
	/** @type {[string, string, number, number][]} */
	const moves = [
		["←", "Earlier", -1, -1],
		["−", "Zoom out", -1, 1],
		["+", "Zoom in", 0.5, -0.5],
		["→", "Later", 1, 1],
	];
	return el(
		"nav.choices",
		moves.map(([sign, title, from, to]) =>
			Object.assign(link(zoomed(begin + from * half, end + to * half), sign), { title, ariaLabel: title }),
		),
	);
}

/** The agent reads the times, so they are spelled as on the command line. */
function rangeBox() {
	return entryBox("Time range", "02:30 to 03:15", "", (text) => {
		const [begin, end] = text.trim().split(/\s+to\s+/);
		go(hereWith({ begin, end }));
	});
}

/** @param {string} usual the label of the range that the view has by itself @param {Series} [series] */
function rangeTools(usual, series) {
	const { begin, end } = here().parameters;
	const ranges = bundle ? [] : RANGES;
	const labels = ranges.includes(usual) ? ranges : [usual, ...ranges];
	return [
		!bundle && rangeBox(),
		!!series?.time.length && zoomChoices(series),
		choices(
			labels.map((label) => [
				label,
				hereWith({ begin: label === usual ? null : label, end: null }),
				!end && label === (begin ?? usual),
			]),
		),
	];
}
