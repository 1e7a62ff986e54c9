// The main chart of a subject: what was measured, its floor, and where that is heading.

/** How far a forecast reaches, in lengths of the history beside it: usually, and to meet its limit. */
const FORECAST_SHARE = 0.35;
const LONGEST_FORECAST_SHARE = 3;
const FLOOR_WINDOWS = 24;
const MAIN_HEIGHT = 280;

/** @param {Curve} curve @returns {Line} */
function floorLine(curve) {
	return { label: "floor", colour: "orange", width: 2, curve };
}

/**
 * The detector keeps its floor only for incidents. For others it is taken here, as the lowest point of each window.
 * @param {Series} series
 * @param {string} field
 * @returns {Line[]}
 */
function windowFloor(series, field) {
	const lows = series.fields[field]?.min ?? [];
	const width = Math.ceil(lows.length / FLOOR_WINDOWS);
	/** @type {Curve} */
	const curve = [[], []];
	const starts = [0, ...series.gaps];
	starts.forEach((start, run) => {
		const end = starts[run + 1] ?? lows.length;
		if (start > 0) {
			curve[0].push((series.time[start - 1] + series.time[start]) / 2);
			curve[1].push(null);
		}
		for (let first = start; first < end; first += width) {
			const values = lows.slice(first, Math.min(first + width, end)).map((low) => low ?? Infinity);
			const lowest = values.lastIndexOf(Math.min(...values));
			curve[0].push(series.time[first + lowest]);
			curve[1].push(lows[first + lowest]);
		}
	});
	return width > 1 ? [floorLine(curve)] : [];
}

/** @param {[number, number][]} points @returns {Curve} */
function curveThrough(points) {
	return [points.map(([time]) => time), points.map(([, value]) => value)];
}

/**
 * The detector's floor, and the line that it fitted to it.
 * @param {Story} story
 * @returns {Line[]}
 */
function trendLines({ incident, floors }) {
	const { fitted } = incident.lines;
	/** @type {[number, number][]} */
	const points = [];
	// The clock may have been set back.
	for (const point of floors) {
		if (!points.length || point[0] > points[points.length - 1][0]) points.push(point);
	}
	const lines = points.length > 1 ? [floorLine(curveThrough(points))] : [];
	if (fitted)
		lines.push({ label: "fitted line", colour: "text", width: 1, dash: [2, 3], curve: curveThrough(fitted) });
	return lines;
}

/**
 * What these incidents add, together, to a level. There is none for a view of the past.
 * @param {Incident[]} incidents
 * @param {[number, number]} start its time and its level
 * @param {[number, number]} range it is extended to hold the forecast
 * @returns {Line[]}
 */
function forecastLines(incidents, [time, level], range) {
	const length = range[1] - range[0];
	const rising = incidents.filter(
		({ lines, updated }) => lines.forecast && updated - range[1] < FORECAST_SHARE * length,
	);
	if (!rising.length || here().parameters.end) return [];
	const left = Math.min(...rising.map((incident) => incident.seconds_to_limit ?? Infinity));
	range[1] += Math.max(FORECAST_SHARE * length, left <= LONGEST_FORECAST_SHARE * length ? left * 1.05 : 0);
	/** @param {"low"|"likely"|"high"} key @returns {Curve} */
	function onward(key) {
		const rate = rising.reduce((sum, each) => sum + (each.lines.forecast?.[key] ?? 0), 0);
		return [
			[time, range[1]],
			[level, level + (rate * (range[1] - time)) / HOUR],
		];
	}
	return [
		{
			label: "forecast",
			colour: "orange",
			dash: DASHED,
			curve: onward("likely"),
			band: [onward("high"), onward("low")],
		},
	];
}

/**
 * One that is too far above the others is only named.
 * @param {string} label
 * @param {number|null} value
 * @param {Line[]} others
 * @param {[number, number]} range
 * @returns {Line[]}
 */
function limitLines(label, value, others, range) {
	const isInView = (value ?? 0) <= LIMIT_IN_VIEW * highest(others.map((line) => highest(line.curve[1])));
	return value === null
		? []
		: [{ label, colour: "red", dash: DASHED, curve: [[...range], [value, value]], isOutOfView: !isInView }];
}

/** @param {Series} series @param {Story} story */
function incidentChart(series, story) {
	const { incident, field, floors } = story;
	const measured = linesOf(series, [[field, "measured", "blue"]]);
	const hasExpired = !measured.length && floors.length > 1 && !here().parameters.begin;
	if (!measured.length && !hasExpired) return nothingRecorded(latestRecording);
	/** @type {[number, number]} */
	const range = hasExpired ? [floors[0][0], incident.updated] : timeRange(series);
	const forecast = forecastLines([incident], [incident.updated, incident.lines.forecast?.level ?? 0], range);
	const lines = [...trendLines(story), ...forecast, ...measured];
	lines.push(...limitLines("room up to the limit", incident.lines.ceiling, lines, range));
	const title =
		series.available[field === "native_bytes" && !series.fields.heap_floor_bytes ? "private_bytes" : field];
	return chart(hasExpired ? "Its floor; the samples have expired" : title, {
		lines,
		range,
		unit: incident.unit,
		height: MAIN_HEIGHT,
		events: series.events,
		labelsEvents: true,
		fitsData: true,
	});
}

/**
 * @param {Series} series
 * @param {Panel} panel
 * @param {Incident[]} incidents those within the subject
 * @param {number|null} limit of the cgroup that it is in
 */
function subjectChart(series, panel, incidents, limit) {
	if (!series.fields[panel.lines[0][0]]) return null;
	const range = timeRange(series);
	const floor = windowFloor(series, panel.lines[0][0]);
	const [times, levels] = floor[0]?.curve ?? [[], []];
	const level = levels.at(-1) ?? null;
	const leaks = incidents.filter(({ state, signal }) => state === "leaking" && signal === "memory");
	const forecast = level === null ? [] : forecastLines(leaks, [times[times.length - 1], level], range);
	const lines = [...floor, ...forecast, ...linesOf(series, panel.lines, range[1])];
	lines.push(...limitLines("limit of its cgroup", limit, lines, range));
	return chart(panel.title, {
		lines,
		range,
		unit: panel.unit,
		height: MAIN_HEIGHT,
		events: series.events,
		labelsEvents: true,
	});
}
