// Which charts a subject gets, and how an incident is drawn over one.

/** @typedef {[field: string, label: string, colour: string, dash?: number[]]} PanelLine */
/** @typedef {{title: string, unit: string, lines: PanelLine[], isOptional?: boolean}} Panel */

const DASHED = [6, 4];
/** A limit further above the curve than this would flatten it, and is left to the text. */
const LIMIT_IN_VIEW = 8;
/** How far a forecast reaches, in lengths of the history beside it: usually, and to meet its limit. */
const FORECAST_SHARE = 0.35;
const LONGEST_FORECAST_SHARE = 3;

/** @type {Panel} */
const PRESSURE_PANEL = {
	title: "Time stalled on memory (PSI)", unit: "percent",
	lines: [["psi_memory_some_seconds", "some tasks", "orange"], ["psi_memory_full_seconds", "all tasks", "red"]],
};

/** @type {Panel} */
const THRASHING_PANEL = {
	title: "Major faults and refaults a second", unit: "count",
	lines: [["major_faults", "major faults", "red"], ["refaults", "refaults", "orange"]],
};

/** @type {Panel[]} */
const PROCESS_PANELS = [
	{ title: "Memory", unit: "bytes", lines: [["private_bytes", "anonymous and swapped", "blue"], ["swap_bytes", "swapped", "red"], ["shmem_bytes", "shared", "green"], ["file_bytes", "mapped files", "grey"]] },
	{ title: "Java", unit: "bytes", isOptional: true, lines: [["heap_floor_bytes", "heap after collection", "blue"], ["metaspace_bytes", "metaspace", "green"], ["heap_limit_bytes", "heap limit", "red", DASHED]] },
	{ title: "Page faults a second", unit: "count", lines: [["minor_faults", "minor", "blue"], ["major_faults", "major", "red"]] },
	{ title: "CPU", unit: "percent", lines: [["cpu_seconds", "of one core", "blue"]] },
	{ title: "Threads and descriptors", unit: "count", lines: [["threads", "threads", "blue"], ["fds", "descriptors", "green"]] },
];

/** @type {Record<string, Panel[]>} the first of each is the main one */
const PANELS = {
	host: [
		{ title: "Memory", unit: "bytes", lines: [["used_bytes", "in use", "blue"], ["anon_bytes", "anonymous", "green"], ["cached_bytes", "page cache", "grey"], ["swap_used_bytes", "swapped", "orange"], ["mem_total_bytes", "RAM", "red", DASHED]] },
		PRESSURE_PANEL,
		THRASHING_PANEL,
		{ title: "Memory outside processes", unit: "bytes", lines: [["shmem_bytes", "shared and tmpfs", "green"], ["slab_unreclaimable_bytes", "slab", "blue"], ["vmalloc_bytes", "vmalloc", "purple"], ["unaccounted_bytes", "unaccounted", "grey"]] },
	],
	process: PROCESS_PANELS,
	service: [...PROCESS_PANELS, { title: "Processes", unit: "count", lines: [["processes", "running", "blue"]] }],
	cgroup: [
		{ title: "Memory", unit: "bytes", lines: [["private_bytes", "anonymous and swapped", "blue"], ["usage_bytes", "all charged", "grey"], ["shmem_bytes", "shared", "green"], ["kernel_bytes", "kernel", "purple"], ["high_bytes", "high mark", "orange", DASHED], ["limit_bytes", "limit", "red", DASHED]] },
		PRESSURE_PANEL,
		THRASHING_PANEL,
	],
};

/**
 * A report cannot ask again, so it zooms into what it has.
 * @param {Series} series
 * @returns {[number, number]}
 */
function timeRange(series) {
	const { begin, end } = here().parameters;
	if (bundle && Number(begin) < Number(end))
		return [Number(begin), Number(end)];
	return [series.begin ?? 0, Math.max(series.end ?? 0, (series.begin ?? 0) + 1)];
}

/** @param {(number|null)[]} values */
function highest(values) {
	return Math.max(0, ...values.map((value) => value ?? 0));
}

/**
 * Beyond the first, those that stay at zero or are far out of view are left out.
 * @param {Series} series
 * @param {PanelLine[]} wanted
 */
function linesOf(series, wanted) {
	const peak = highest(wanted.map(([field, , , dash]) => dash ? 0 : highest(series.fields[field]?.max ?? [])));
	return wanted.flatMap(([field, label, tone, dash], i) => {
		const track = series.fields[field];
		if (!track || (i > 0 && !highest(track.max)) || (dash && highest(track.max) > LIMIT_IN_VIEW * peak))
			return [];
		/** @type {Line} */
		const line = { label, colour: tone, dash, curve: curveOf(series, track.mean) };
		if (track.min.some((low, at) => low !== track.max[at]))
			line.band = [curveOf(series, track.max), curveOf(series, track.min)];
		return [line];
	});
}

/**
 * The floor, and the line that the detector fitted to it.
 * @param {Story} story
 * @returns {Line[]}
 */
function trendLines({ incident, floors }) {
	const sorted = floors.filter(([time], i) => i === 0 || time > floors[i - 1][0]);
	/** @type {Line[]} */
	const lines = [];
	if (sorted.length > 1)
		lines.push({ label: "floor", colour: "orange", width: 2, curve: [sorted.map(([time]) => time), sorted.map(([, value]) => value)] });
	if (incident.fitted !== null && !incident.lives && incident.updated > incident.onset) {
		const start = incident.fitted - (incident.rate_per_hour ?? 0) * (incident.updated - incident.onset) / HOUR;
		lines.push({ label: "fitted line", colour: "text", width: 1, dash: [2, 3], curve: [[incident.onset, incident.updated], [start, incident.fitted]] });
	}
	return lines;
}

/**
 * The limit lies where this subject will be when the room is used up, which others may be using up too.
 * @param {Incident} incident
 * @param {[number, number]} range it is extended to hold the forecast
 * @returns {Line[]}
 */
function forecastLines(incident, range) {
	const { updated, limit, seconds_to_limit: left } = incident;
	const level = incident.fitted ?? incident.floor;
	if (incident.closed || incident.lives || level === null || !incident.rate_per_hour)
		return [];
	const length = range[1] - range[0];
	const meetsLimit = limit !== null && left !== null && left <= LONGEST_FORECAST_SHARE * length;
	const reach = Math.max(FORECAST_SHARE * length, meetsLimit ? left * 1.05 : 0);
	/** @param {number|null} rate @returns {Curve} */
	const onward = (rate) => [[updated, updated + reach], [level, level + Math.max(0, rate ?? incident.rate_per_hour ?? 0) * reach / HOUR]];
	range[1] = Math.max(range[1], updated + reach);
	/** @type {Line[]} */
	const lines = [{
		label: "forecast", colour: "orange", dash: DASHED, curve: onward(incident.rate_per_hour),
		band: [onward(incident.rate_high_per_hour), onward(incident.rate_low_per_hour)],
	}];
	const ceiling = level + incident.rate_per_hour * (left ?? Infinity) / HOUR;
	if (limit && (meetsLimit || ceiling <= LIMIT_IN_VIEW * level))
		lines.push({ label: `room up to ${limitWords(limit)}`, colour: "red", dash: DASHED, curve: [[...range], [ceiling, ceiling]] });
	return lines;
}

/** @param {Series} series @param {Story} story */
function incidentChart(series, story) {
	const { incident, field } = story;
	const range = timeRange(series);
	const measured = linesOf(series, [[field, "measured", "blue"]]);
	const lines = [...trendLines(story), ...here().parameters.end ? [] : forecastLines(incident, range), ...measured];
	const title = field === "native_bytes" && !series.fields.heap_floor_bytes ? "private_bytes" : field;
	if (!measured.length)
		return note("No samples are left of this range.");
	return chart(series.available[title], { lines, range, unit: incident.unit, height: 300, events: series.events, labelsEvents: true });
}

/** @param {Series} series @param {Panel} panel @param {number} height @param {boolean} [labelsEvents] */
function panelChart(series, panel, height, labelsEvents) {
	const lines = linesOf(series, panel.lines);
	if (!lines.length)
		return !panel.isOptional && el("figure", el("figcaption", panel.title), note("Not recorded. ", el("code", "memfloor doctor"), " says why."));
	return chart(panel.title, { lines, height, labelsEvents, unit: panel.unit, range: timeRange(series), events: series.events });
}

/** @param {Series} series @param {Panel[]} panels */
function smallCharts(series, panels) {
	return el("div.charts", panels.map((panel) => panelChart(series, panel, 150)));
}

/** @param {Series} series */
function chartHint(series) {
	const step = series.step_seconds >= 1 ? `A point is the mean of up to ${formatDuration(series.step_seconds)}, and the shade its range. ` : "";
	const thinned = series.thinned ? "Only part of the samples was read, so a short spike may be missing. " : "";
	return note(`${step}${thinned}Drag to zoom, double-click to reset.`);
}

/** @param {Recording|null} recording */
function nothingRecorded(recording) {
	if (!recording?.begin || !recording.end)
		return note("Nothing has been recorded yet.");
	return note(`Nothing of this was recorded in that range. The recording runs from ${formatTime(recording.begin)} to ${formatTime(recording.end)}. `,
		!bundle && here().parameters.begin !== "all" && link(hereWith({ begin: "all", end: null }), "Show all of it."));
}
