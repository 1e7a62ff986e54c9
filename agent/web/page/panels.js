// Which charts a subject gets.

/** @typedef {[field: string, label: string, colour: string, dash?: number[]]} PanelLine */
/** @typedef {{title: string, unit: string, lines: PanelLine[], isOptional?: boolean}} Panel */

const DASHED = [6, 4];
/** A limit further above the curve than this would flatten it, and is only named in the legend. */
const LIMIT_IN_VIEW = 6;

/** @type {Panel} */
const PRESSURE_PANEL = {
	title: "Time stalled on memory (PSI)",
	unit: "percent",
	lines: [
		["psi_memory_some_seconds", "some tasks", "orange"],
		["psi_memory_full_seconds", "all tasks", "red"],
	],
};

/** @type {Panel} */
const THRASHING_PANEL = {
	title: "Major faults and refaults a second",
	unit: "count",
	lines: [
		["major_faults", "major faults", "red"],
		["refaults", "refaults", "orange"],
	],
};

/** @type {Panel} */
const STALL_PANEL = {
	title: "Time in which tasks were stalled (PSI)",
	unit: "percent",
	lines: [
		["psi_memory_some_seconds", "on memory", "orange"],
		["psi_cpu_some_seconds", "on a CPU", "blue"],
		["psi_io_some_seconds", "on I/O", "purple"],
	],
};

/** @param {string} prefix of the fields @returns {Panel} */
function storagePanel(prefix = "") {
	return {
		title: "Disk",
		unit: "rate",
		isOptional: true,
		lines: [
			[`${prefix}written_bytes`, "written", "purple"],
			[`${prefix}read_bytes`, "read", "blue"],
			["children_io_bytes", "by children, as they exit", "grey"],
		],
	};
}

/** @type {Panel} */
const CPU_PANEL = {
	title: "CPU, as a share of one core",
	unit: "percent",
	isOptional: true,
	lines: [
		["cpu_seconds", "running", "blue"],
		["cpu_wait_seconds", "waiting for one", "orange"],
		["throttled_seconds", "throttled", "red"],
	],
};

/** @type {Panel[]} */
const INTERFACE_PANELS = [
	{
		title: "Traffic",
		unit: "rate",
		lines: [
			["received_bytes", "received", "blue"],
			["sent_bytes", "sent", "green"],
		],
	},
	{
		title: "Packets a second",
		unit: "count",
		lines: [
			["received_packets", "received", "blue"],
			["sent_packets", "sent", "green"],
		],
	},
	{
		title: "Drops and errors a second",
		unit: "count",
		lines: [
			["receive_drops", "dropped coming in", "orange"],
			["send_drops", "dropped going out", "purple"],
			["receive_errors", "errors coming in", "red"],
			["send_errors", "errors going out", "grey"],
		],
	},
];

/** @type {Panel[]} those of the overview */
const RESOURCE_PANELS = [
	{
		title: "Memory",
		unit: "bytes",
		lines: [
			["used_bytes", "in use", "blue"],
			["anon_bytes", "anonymous", "green"],
			["cached_bytes", "page cache", "grey"],
			["swap_used_bytes", "swapped", "orange"],
			["mem_total_bytes", "RAM", "red", DASHED],
		],
	},
	{
		title: "CPU, in cores",
		unit: "count",
		lines: [
			["cpu_busy_seconds", "busy", "blue"],
			["cpu_system_seconds", "in the kernel", "purple"],
			["cpu_steal_seconds", "stolen", "orange"],
			["cpus", "cores", "red", DASHED],
		],
	},
	storagePanel("disk_"),
	{
		title: "Network",
		unit: "rate",
		isOptional: true,
		lines: [
			["net_received_bytes", "received", "blue"],
			["net_sent_bytes", "sent", "green"],
			["loopback_bytes", "loopback", "grey"],
		],
	},
	STALL_PANEL,
];

/** @type {Panel[]} */
const PROCESS_PANELS = [
	{
		title: "Memory",
		unit: "bytes",
		lines: [
			["private_bytes", "anonymous and swapped", "blue"],
			["swap_bytes", "swapped", "red"],
			["shmem_bytes", "shared", "green"],
			["file_bytes", "mapped files", "grey"],
		],
	},
	{
		title: "Heap",
		unit: "bytes",
		isOptional: true,
		lines: [
			["heap_floor_bytes", "heap after collection", "blue"],
			["metaspace_bytes", "metaspace", "green"],
			["heap_limit_bytes", "heap limit", "red", DASHED],
		],
	},
	CPU_PANEL,
	storagePanel(),
	{
		title: "Page faults a second",
		unit: "count",
		lines: [
			["minor_faults", "minor", "blue"],
			["major_faults", "major", "red"],
		],
	},
	{
		title: "Threads and descriptors",
		unit: "count",
		lines: [
			["threads", "threads", "blue"],
			["fds", "descriptors", "green"],
		],
	},
];

/** @type {Record<string, Panel[]>} the first of each is the main one */
const PANELS = {
	host: [
		...RESOURCE_PANELS,
		PRESSURE_PANEL,
		THRASHING_PANEL,
		{
			title: "Memory outside processes",
			unit: "bytes",
			lines: [
				["shmem_bytes", "shared and tmpfs", "green"],
				["slab_unreclaimable_bytes", "slab", "blue"],
				["vmalloc_bytes", "vmalloc", "purple"],
				["socket_bytes", "sockets", "orange"],
				["unaccounted_bytes", "unaccounted", "grey"],
			],
		},
		{
			title: "TCP segments sent again, a second",
			unit: "count",
			isOptional: true,
			lines: [["tcp_retransmits", "retransmits", "red"]],
		},
		{
			title: "Instructions a cycle",
			unit: "count",
			isOptional: true,
			lines: [["instructions_per_cycle", "on all CPUs", "blue"]],
		},
		{
			title: "Misses in 1,000 instructions",
			unit: "count",
			isOptional: true,
			lines: [
				["cache_mpki", "cache", "orange"],
				["tlb_mpki", "TLB", "purple"],
			],
		},
	],
	process: PROCESS_PANELS,
	service: [...PROCESS_PANELS, { title: "Processes", unit: "count", lines: [["processes", "running", "blue"]] }],
	cgroup: [
		{
			title: "Memory",
			unit: "bytes",
			lines: [
				["private_bytes", "anonymous and swapped", "blue"],
				["usage_bytes", "all charged", "grey"],
				["shmem_bytes", "shared", "green"],
				["kernel_bytes", "kernel", "purple"],
				["high_bytes", "memory.high", "orange", DASHED],
				["limit_bytes", "limit", "red", DASHED],
			],
		},
		CPU_PANEL,
		storagePanel(),
		STALL_PANEL,
		THRASHING_PANEL,
	],
	disk: [
		storagePanel(),
		{ title: "Time with a request to serve", unit: "percent", lines: [["busy_seconds", "busy", "orange"]] },
		{
			title: "Requests a second",
			unit: "count",
			lines: [
				["writes", "writes", "purple"],
				["reads", "reads", "blue"],
			],
		},
		{ title: "Requests under way or queued", unit: "count", lines: [["wait_seconds", "on average", "blue"]] },
	],
	interface: INTERFACE_PANELS,
	netns: INTERFACE_PANELS,
	filesystem: [
		{
			title: "Space",
			unit: "bytes",
			lines: [
				["used_bytes", "used", "blue"],
				["available_bytes", "available", "green"],
				["size_bytes", "size", "red", DASHED],
			],
		},
		{
			title: "Inodes",
			unit: "count",
			isOptional: true,
			lines: [
				["used_inodes", "used", "blue"],
				["inodes", "in all", "red", DASHED],
			],
		},
	],
};

/** @param {(number|null)[]} values */
function highest(values) {
	return Math.max(0, ...values.map((value) => value ?? 0));
}

/**
 * Beyond the first, those that stay at zero are left out. The dashed ones are limits.
 * @param {Series} series
 * @param {PanelLine[]} wanted
 * @param {number} [until] how far the limits go on
 */
function linesOf(series, wanted, until = 0) {
	const peak = highest(wanted.map(([field, , , dash]) => (dash ? 0 : highest(series.fields[field]?.max ?? []))));
	const first = wanted.findIndex(([field]) => series.fields[field]);
	return wanted.flatMap(([field, label, tone, dash], i) => {
		const track = series.fields[field];
		if (!track || (i > first && !highest(track.max))) return [];
		/** @type {Line} */
		const line = { label, colour: tone, dash, curve: curveOf(series, track.mean) };
		if (!dash && track.min.some((low, at) => low !== track.max[at]))
			line.band = [curveOf(series, track.max), curveOf(series, track.min)];
		if (dash && until > (series.end ?? until))
			line.curve = [
				[...line.curve[0], until],
				[...line.curve[1], track.mean.at(-1) ?? null],
			];
		line.isOutOfView = !!dash && track.min.every((low) => low === null || low > LIMIT_IN_VIEW * peak);
		return [line];
	});
}

/** @param {Series} series @param {Panel} panel @param {number} height @param {boolean} [labelsEvents] */
function panelChart(series, panel, height, labelsEvents) {
	const lines = linesOf(series, panel.lines);
	const isIdle = panel.unit === "rate" && !lines.some(({ curve }) => highest(curve[1]));
	if (isIdle && panel.isOptional && height < MAIN_HEIGHT) return null;
	if (lines.every((line) => line.isOutOfView)) {
		const why =
			series.time.length > 1
				? note("Not recorded. ", el("code", "memfloor doctor"), " says why.")
				: note("Not known from a single sample.");
		return !panel.isOptional && el("figure", el("figcaption", panel.title), why);
	}
	return chart(panel.title, {
		lines,
		height,
		labelsEvents,
		unit: panel.unit,
		range: timeRange(series),
		events: series.events,
	});
}

/** @param {Series} series @param {Panel[]} panels */
function smallCharts(series, panels) {
	return el(
		"div.charts",
		panels.map((panel) => panelChart(series, panel, 150)),
	);
}

/** @param {Series} series */
function chartHint(series) {
	const step =
		series.step_seconds >= 1
			? `A point is the mean of up to ${formatDuration(series.step_seconds)}, and the shade its range. `
			: "";
	const thinned = series.thinned ? "Only part of the samples was read, so a short spike may be missing. " : "";
	return note(`${step}${thinningWords(series)}${thinned}Drag to zoom, double-click to reset.`);
}

/** @param {Recording|null} recording */
function nothingRecorded(recording) {
	if (!recording?.begin || !recording.end) return note("Nothing has been recorded yet.");
	return note(
		`Nothing of this was recorded in that range. The recording runs from ${formatTime(recording.begin)} to ${formatTime(recording.end)}. `,
		!bundle && here().parameters.begin !== "all" && link(hereWith({ begin: "all", end: null }), "Show all of it."),
	);
}
