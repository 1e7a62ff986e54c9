// The host's four resources over the range: how busy each got, when, and who used most of it.

/** @typedef {{value: number, time: number, step: number, field: string}} Peak */

const NEARLY_FULL = 0.9;
/** Tasks that stall for this share of a point's time are worth a badge. */
const NOTABLE_STALL = 0.2;

/**
 * @param {Series} series
 * @param {string[]} fields
 * @param {"mean"|"max"} [of]
 * @returns {Peak|null} the highest among them
 */
function peakOf(series, fields, of = "max") {
	const peaks = fields.flatMap((field) => {
		const values = series.fields[field]?.[of] ?? [];
		const at = values.indexOf(highest(values));
		return at < 0 ? [] : { value: Number(values[at]), time: series.time[at], step: series.step_seconds, field };
	});
	return peaks.sort((first, second) => second.value - first.value)[0] ?? null;
}

/** @param {Series} series @param {string} resource @param {boolean} isFull */
function pressureBadge(series, resource, isFull) {
	const stall = peakOf(series, [`psi_${resource}_some_seconds`], "mean")?.value ?? 0;
	if (stall >= NOTABLE_STALL) return el("span.badge.notice", `stalled ${formatShare(Math.min(stall, 1))}`);
	return isFull && el("span.badge.notice", resource === "memory" ? "nearly full" : "busy");
}

/**
 * Of the whole range, and so not always the cause of the peak.
 * @param {Ranked|undefined} row
 * @param {Child} name
 * @param {(amount: number) => string} format
 */
function culpritLine(row, name, format) {
	if (!row || row.amount <= 0) return null;
	const gone = row.last_seen !== null && `, ${goneWord(row.subject.kind)}`;
	return el("dd.remark.culprit", el("span.quiet", "Most: "), name, " ", el("span.time", format(row.amount)), gone);
}

/**
 * It leads to the time around the peak, whose culprit is then the range's.
 * @param {Peak} peak
 */
function peakTime({ time, step }) {
	const words = step < 60 ? formatRecentTime(time) : `about ${formatRecentTime(time).slice(0, -3)}`;
	const margin = Math.max(step, 3 * (latestStatus?.interval_seconds ?? 0));
	return el("span.time", bundle ? words : link(zoomed(time - margin, time + margin), words));
}

/**
 * @param {string} order
 * @param {string} title
 * @param {Child} badge
 * @param {Peak|null} peak
 * @param {(peak: Peak) => [figure: string, what: string]} words
 * @param {...Child} remarks
 */
function resourceTile(order, title, badge, peak, words, ...remarks) {
	const [figure, what] = peak ? words(peak) : [];
	return el(
		"div",
		el("dt", link(placeOf("list", { order }), title), badge),
		peak
			? [el("dd", figure), el("dd.remark", `${what} at its peak, `, peakTime(peak))]
			: el("dd.remark", "not recorded"),
		...remarks,
	);
}

/** @param {Series} series @param {SubjectList["leaders"]} leaders @param {Devices} devices */
function resourceTiles(series, leaders, devices) {
	/** @param {string} order @param {(amount: number) => string} format */
	function culprit(order, format) {
		const row = leaders[order];
		return culpritLine(row, row && rankedLink(row), format);
	}
	/** @param {Peak|null} peak @param {string} whole */
	const share = (peak, whole) => (peak?.value ?? NaN) / (peakOf(series, [whole])?.value ?? NaN);
	/** @type {Record<string, string>} */
	const ways = {
		disk_written_bytes: "written",
		disk_read_bytes: "read",
		net_received_bytes: "received",
		net_sent_bytes: "sent",
		loopback_bytes: "over loopback",
	};
	/** @param {Peak} peak @returns {[string, string]} */
	const rateWords = ({ value, field }) => [formatRate(value), ways[field]];
	const [disk, full] = [devicesOf(devices, "disk")[0], devicesOf(devices, "filesystem")[0]];
	// By the larger direction, as loopback receives all that it sends.
	const links = [...devicesOf(devices, "netns"), ...devicesOf(devices, "interface")].map((row) => ({
		...row,
		amount: Math.max(row.values.received_bytes ?? 0, row.values.sent_bytes ?? 0),
	}));
	const most = highest(links.map(({ amount }) => amount));
	// A container's traffic also passes an interface of the host, and the container says more.
	const busiest = links.find((row) => row.amount >= most / (row.subject.kind === "netns" ? 2 : 1));
	return el(
		"dl.figures.resources",
		resourceTile(
			"rise",
			"Memory",
			pressureBadge(series, "memory", share(peakOf(series, ["used_bytes"]), "mem_total_bytes") >= NEARLY_FULL),
			peakOf(series, ["used_bytes"]),
			(peak) => [formatShare(share(peak, "mem_total_bytes")), `${formatBytes(peak.value)} in use`],
			culprit("rise", formatChange),
		),
		resourceTile(
			"cpu",
			"CPU",
			pressureBadge(series, "cpu", share(peakOf(series, ["cpu_busy_seconds"], "mean"), "cpus") >= NEARLY_FULL),
			peakOf(series, ["cpu_busy_seconds"]),
			(peak) => [
				formatShare(Math.min(share(peak, "cpus"), 1)),
				`of ${counted(peakOf(series, ["cpus"])?.value ?? 0, "core")}`,
			],
			culprit("cpu", formatSeconds),
		),
		resourceTile(
			"io",
			"Disk",
			pressureBadge(series, "io", disk?.amount / disk?.seconds >= NEARLY_FULL),
			peakOf(series, ["disk_written_bytes", "disk_read_bytes"]),
			rateWords,
			culprit("io", formatBytes),
			full?.amount >= NEARLY_FULL &&
				el("dd.remark.culprit", deviceLink(full), el("b.alarming", ` got ${formatShare(full.amount)} full`)),
		),
		resourceTile(
			"network",
			"Network",
			null,
			peakOf(series, ["net_received_bytes", "net_sent_bytes", "loopback_bytes"]),
			rateWords,
			culpritLine(busiest, busiest && deviceLink(busiest), formatBytes),
		),
	);
}

/** @param {Series} series @param {SubjectList|Error} processes @param {Devices} devices */
function hostSection(series, processes, devices) {
	return section(
		"Host",
		link(subjectPlace({ kind: "host" }), "More charts"),
		series.time.length
			? [
					resourceTiles(series, processes instanceof Error ? {} : processes.leaders, devices),
					el(
						"div.charts",
						RESOURCE_PANELS.map((panel, i) => panelChart(series, panel, 140, i < 2)),
					),
					chartHint(series),
					!!bundle && isRangePinned() && note("The tiles, the list and the treemap are of the whole report."),
				]
			: nothingRecorded(latestRecording),
	);
}
