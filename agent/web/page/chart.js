// A zoomable time chart, drawn by uPlot.

/** @typedef {[number[], (number|null)[]]} Curve rising times, and values in which null is a gap */

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {string} colour a name from style.css
 * @property {Curve} curve
 * @property {[Curve, Curve]} [band] its upper and its lower edge
 * @property {number[]} [dash]
 * @property {number} [width]
 * @property {boolean} [isOutOfView] so it is only named, with its last value
 */

/**
 * @typedef {object} ChartSpec
 * @property {Line[]} lines
 * @property {string} unit "bytes", "rate" for bytes a second, "percent" or any other
 * @property {[number, number]} range of time
 * @property {number} height
 * @property {RecordedEvent[]} events
 * @property {boolean} [labelsEvents]
 * @property {boolean} [fitsData] the axis need not start at zero, where that would flatten the lines
 */

/** @type {Record<string, string|undefined>} of the kinds that are drawn */
const EVENT_COLOURS = {
	oom_kill: "red",
	mark: "purple",
	start: "green",
	exit: "grey",
	exec: "green",
	gap: "grey",
	clock_step: "grey",
	agent_start: "grey",
	agent_stop: "grey",
};
const CHART_FONT = "12px system-ui, sans-serif";
const LEAST_DRAG = 6;
const LABEL_OVERHANG = 16;
const BYTE_STEPS = Array.from({ length: 56 }, (_, power) => 2 ** power);

/** @type {Map<HTMLElement, (() => uPlot)|uPlot>} each chart's holder, with its plot or the way to make it */
const charts = new Map();

/** @param {string} name */
function colour(name) {
	return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} unit @param {number} value */
function formatValue(unit, value) {
	if (unit === "bytes" || unit === "rate") {
		const [number, name] = scaledBytes(value);
		return `${Number(number.toPrecision(unit === "rate" ? 3 : 4))} ${name}${unit === "rate" ? "/s" : ""}`;
	}
	return unit === "percent" ? `${formatNumber(value * 100)}%` : formatNumber(value);
}

/** @param {Series} series @param {(number|null)[]} values @returns {Curve} */
function curveOf(series, values) {
	const gaps = new Set(series.gaps);
	const { time } = series;
	return [
		time.flatMap((at, i) => (gaps.has(i) ? [(time[i - 1] + at) / 2, at] : at)),
		values.flatMap((value, i) => (gaps.has(i) ? [null, value] : value)),
	];
}

/**
 * Marks and kills get their labels first.
 * @param {uPlot} plot
 * @param {ChartSpec} spec
 */
function drawEvents(plot, spec) {
	const { ctx, bbox } = plot;
	const kinds = Object.keys(EVENT_COLOURS);
	/** @type {[number, number][]} */
	const taken = [];
	ctx.save();
	ctx.font = CHART_FONT.replace("12", String(12 * devicePixelRatio));
	Object.assign(ctx, { textAlign: "left", textBaseline: "bottom", lineWidth: devicePixelRatio });
	ctx.setLineDash([2 * devicePixelRatio, 3 * devicePixelRatio]);
	for (const event of [...spec.events].sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind))) {
		const tone = EVENT_COLOURS[event.kind];
		const x = Math.round(plot.valToPos(event.time, "x", true));
		if (!tone || x < bbox.left || x > bbox.left + bbox.width + 1) continue;
		ctx.strokeStyle = ctx.fillStyle = colour(tone);
		ctx.stroke(new Path2D(`M${x} ${bbox.top}v${bbox.height}`));
		const label = printable(event.kind === "mark" ? (event.detail ?? "") : event.title).slice(0, 32);
		const width = ctx.measureText(`${label}  `).width;
		const left = Math.min(x, bbox.left + bbox.width - width);
		if (spec.labelsEvents && taken.every(([from, to]) => left > to || left + width < from)) {
			ctx.fillText(label, left, bbox.top - 2);
			taken.push([left, left + width]);
		}
	}
	ctx.restore();
}

/**
 * @param {uPlot} plot
 * @param {number[]} times
 * @param {number} _axis
 * @param {number} _space
 * @param {number} step
 */
function timeLabels(plot, times, _axis, _space, step) {
	return times.map((time) => {
		// One that the edge cuts would read as another time.
		if (plot.bbox.width / devicePixelRatio - plot.valToPos(time, "x") < LABEL_OVERHANG) return "";
		const [date, clock] = dateAndClock(time);
		if (step >= DAY || clock === "00:00:00") return date.slice(5);
		return step >= 60 ? clock.slice(0, 5) : clock + (step < 1 ? (time % 1).toFixed(2).slice(1) : "");
	});
}

/**
 * Lines have their points at different times.
 * @param {Line} line
 * @param {number} time
 */
function valueAt({ curve: [times, values] }, time) {
	if (!times.length || time < times[0] || time > times[times.length - 1]) return null;
	const next = times.findIndex((at) => at >= time);
	const [before, after] = [values[next - 1] ?? null, values[next]];
	if (times[next] === time || before === null || after === null) return after;
	return before + ((after - before) * (time - times[next - 1])) / (times[next] - times[next - 1]);
}

/** @param {uPlot} plot @param {ChartSpec} spec @param {HTMLElement} legend */
function showLegend(plot, spec, legend) {
	const { left = -1 } = plot.cursor;
	const time = left < 0 ? null : plot.posToVal(left, "x");
	fill(
		legend,
		spec.lines.map((line) => {
			const key = el(line.dash ? "i.dashed" : "i");
			key.style.color = `var(--${line.colour})`;
			if (line.isOutOfView)
				return el(
					"span",
					key,
					`${line.label}: ${formatValue(spec.unit, line.curve[1].at(-1) ?? highest(line.curve[1]))}, above the chart`,
				);
			const value = time === null ? null : valueAt(line, time);
			return el("span", key, line.label, value !== null && el("b", formatValue(spec.unit, value)));
		}),
		time !== null && el("time", formatRecentTime(time)),
	);
}

/** @param {ChartSpec} spec @returns {uPlot.Axis[]} */
function chartAxes(spec) {
	const axis = {
		stroke: colour("muted"),
		font: CHART_FONT,
		ticks: { show: false },
		grid: { stroke: colour("grid"), width: 1 },
	};
	return [
		{
			...axis,
			space: (_plot, _axis, from, to, width) => ((to - from) / width < 0.6 ? 70 : 48),
			size: 26,
			values: timeLabels,
		},
		{
			...axis,
			size: 76,
			...(["bytes", "rate"].includes(spec.unit) && { incrs: BYTE_STEPS }),
			values: (_plot, values) => values.map((value) => (value ? formatValue(spec.unit, value) : "0")),
		},
	];
}

/** @param {ChartSpec} spec @param {number} low @param {number} high @returns {[number, number]} */
function valueRange(spec, low, high) {
	const spread = Math.max(high - low, high / 100);
	if (spec.fitsData && low > 2 * spread) return [low - spread / 4, high + spread / 10];
	return [0, Math.max(spec.unit === "percent" ? 0.01 : 1, high * 1.08)];
}

/** @param {uPlot} plot */
function zoomToSelection(plot) {
	const { left, width } = plot.select;
	if (width > 0) go(zoomed(plot.posToVal(left, "x"), plot.posToVal(left + width, "x")));
}

/**
 * uPlot follows only a mouse. A finger that moves up or down scrolls the page, and is cancelled here.
 * @param {uPlot} plot
 */
function followTouch(plot) {
	const { over } = plot;
	let start = NaN;
	/** @param {PointerEvent} event */
	const place = (event) => Math.min(Math.max(event.clientX - over.getBoundingClientRect().x, 0), over.clientWidth);
	/** @param {number} end @param {boolean} zooms */
	function select(end, zooms) {
		const width = Math.abs(end - start) >= 2 * LEAST_DRAG ? Math.abs(end - start) : 0;
		plot.setSelect({ left: Math.min(start, end), width, top: 0, height: over.clientHeight }, zooms);
	}
	over.onpointerdown = (event) => (start = event.pointerType === "mouse" ? NaN : place(event));
	over.onpointermove = (event) => start >= 0 && select(place(event), false);
	over.onpointerup = over.onpointercancel = (event) => {
		if (start >= 0) select(event.type === "pointerup" ? place(event) : start, true);
		start = NaN;
	};
}

/** @param {ChartSpec} spec @param {HTMLElement} holder @param {HTMLElement} legend */
function makePlot(spec, holder, legend) {
	/** @type {uPlot.Series[]} */
	const series = [{}];
	/** @type {uPlot.Band[]} */
	const bands = [];
	/** @type {Curve[]} */
	const curves = [];
	for (const line of spec.lines.filter((each) => !each.isOutOfView).reverse()) {
		const stroke = colour(line.colour);
		if (line.band) {
			bands.push({ series: [series.length, series.length + 1], fill: `${stroke}30` });
			series.push(...line.band.map(() => ({ stroke: "transparent", points: { show: false } })));
			curves.push(...line.band);
		}
		series.push({
			stroke,
			width: line.width ?? 1.5,
			dash: line.dash,
			points: { show: line.curve[0].length === 1, fill: stroke },
		});
		curves.push(line.curve);
	}
	/** @type {uPlot.Options} */
	const options = {
		width: holder.clientWidth,
		height: spec.height,
		series,
		bands,
		axes: chartAxes(spec),
		padding: [spec.labelsEvents ? 20 : 8, 18, 0, 0],
		legend: { show: false },
		tzDate: (time) => new Date((time + zoneOffset(time) - browserOffset(time)) * 1000),
		cursor: {
			y: false,
			points: { show: false },
			drag: { setScale: false, dist: LEAST_DRAG },
			bind: { dblclick: () => null },
			sync: { key: "page", filters: { pub: (type) => type === "mousemove" } },
		},
		scales: { x: { range: spec.range }, y: { range: (_plot, low, high) => valueRange(spec, low, high) } },
		hooks: {
			draw: [(plot) => drawEvents(plot, spec)],
			setCursor: [(plot) => showLegend(plot, spec, legend)],
			ready: [(plot) => showLegend(plot, spec, legend)],
			init: [followTouch],
			setSelect: [zoomToSelection],
		},
	};
	return new uPlot(options, uPlot.join(curves), holder);
}

/**
 * It stays empty until drawCharts(), as its width is not known before.
 * @param {string} title
 * @param {ChartSpec} spec
 */
function chart(title, spec) {
	const holder = el("div.plot");
	const legend = el("div.legend");
	holder.style.height = `${spec.height}px`;
	holder.setAttribute("role", "img");
	holder.setAttribute("aria-label", `Chart: ${title}`);
	holder.ondblclick = () => go(hereWith({ begin: null, end: null }));
	charts.set(holder, () => makePlot(spec, holder, legend));
	return el("figure", el("figcaption", title), holder, legend);
}

/** Makes the new plots, fits the others to their width, and lets go of those that have left the page. */
function drawCharts() {
	for (const [holder, plot] of charts) {
		if (!holder.isConnected) {
			charts.delete(holder);
			if (typeof plot !== "function") plot.destroy();
		} else if (typeof plot === "function") {
			charts.set(holder, plot());
		} else {
			plot.setSize({ width: holder.clientWidth, height: plot.height });
		}
	}
}
