// Who used most of a resource in the range, whether or not it is still there.

/** @typedef {[column: string, cell: (row: Ranked) => Child]} Column */

const OVERVIEW_ROWS = 15;
const PAGE_ROWS = 500;

/** @type {Record<string, [label: string, title: string, explanation: string]|undefined>} */
const ORDERS = {
	growth: ["Most grown", "Who gained memory", "For those that are gone, growth is up to the peak."],
	rise: ["Spiked", "Who took memory for a while", "The rise is up to the peak, even if it was given back."],
	size: ["Largest", "Who holds memory", "Those that are gone come last, by their peak."],
	cpu: ["CPU", "Who used the CPU", ""],
	wait: ["CPU wait", "Who waited for a CPU", ""],
	io: ["Disk", "Who used the disks", ""],
	network: ["Network", "Who used the network", ""],
};

/**
 * @param {string} title
 * @param {string} field
 * @param {(value: number) => string} format
 * @returns {Column}
 */
function valueColumn(title, field, format) {
	return [`${title}.number`, ({ values }) => values[field] !== undefined && format(Number(values[field]))];
}

/**
 * The mean for as long as it was there.
 * @param {string} title
 * @param {string[]} fields
 * @param {(value: number) => string} format
 * @returns {Column}
 */
function rateColumn(title, fields, format) {
	return [
		`${title}.number`,
		({ values, seconds }) =>
			seconds > 0 && format(fields.reduce((sum, field) => sum + (values[field] ?? 0), 0) / seconds),
	];
}

/** @param {number} bytes a second */
function formatRate(bytes) {
	return `${formatBytes(bytes)}/s`;
}

/** @param {number|null} bytes */
function changeCell(bytes) {
	return bytes !== null && (bytes > 0 ? formatChange(bytes) : el("span.quiet", formatChange(bytes)));
}

/** @type {Column} */
const PRESENCE_COLUMN = [
	"State",
	(row) =>
		row.last_seen === null
			? row.new && el("span.quiet", "new")
			: el(
					"span",
					el("span.badge", goneWord(row.subject.kind)),
					" last seen ",
					el("span.time", formatRecentTime(row.last_seen)),
				),
];

/** @param {Column} column @returns {Column} marked as the one that the rows are in the order of */
function asKey([column, cell]) {
	return [`${column}.key`, cell];
}

/** @param {SubjectQuery} query @returns {Column[]} */
function figureColumns({ kind, order }) {
	if (order === "io")
		return [
			valueColumn("Read", "read_bytes", formatBytes),
			valueColumn("Written", "written_bytes", formatBytes),
			["By children.number", ({ values }) => !!values.children_io_bytes && formatBytes(values.children_io_bytes)],
			rateColumn("Mean", ["read_bytes", "written_bytes"], formatRate),
			["In all.number.key", (row) => kind !== "disk" && formatBytes(row.amount)],
		];
	const running = valueColumn("CPU time", "cpu_seconds", formatSeconds);
	const waiting =
		kind === "cgroup"
			? valueColumn("Throttled", "throttled_seconds", formatSeconds)
			: valueColumn("Waited", "cpu_wait_seconds", formatSeconds);
	const share = rateColumn("Of a core", ["cpu_seconds"], formatShare);
	if (order === "cpu") return [waiting, share, asKey(running)];
	if (order === "wait") return [running, share, asKey(waiting)];
	/** @type {Column[]} */
	const [memory, peak] = [
		["Memory.number", (row) => row.last_seen === null && row.words.size],
		["Peak.number", (row) => row.peak_bytes !== null && formatBytes(row.peak_bytes)],
	];
	if (order === "size") return [asKey(memory), peak, ["Growth.number", (row) => changeCell(row.growth_bytes)]];
	return [memory, peak, [`${order === "rise" ? "Rise" : "Growth"}.number.key`, (row) => changeCell(row.amount)]];
}

/**
 * A process that lived between two samples has no history.
 * @param {Ranked} row
 */
function rankedLink({ subject, name }) {
	return subject.kind === "process" && !subject.start_ticks ? name : subjectLink(subject, name);
}

/** @param {Column[]} columns @param {Ranked[]} rows */
function rankedTable(columns, rows) {
	const cells = rows.map((row) => columns.map(([, cell]) => cell(row)));
	/** @template T @param {T[]} all one for each column */
	const filled = (all) => all.filter((_, i) => cells.some((row) => row[i]));
	return table(filled(columns.map(([column]) => column)), cells.map(filled), "table.stacked");
}

/** @param {SubjectQuery} query @param {Ranked[]} rows */
function subjectTable(query, rows) {
	/** @type {Record<string, Column[]>} */
	const names = {
		process: [
			["Pid.number", (row) => String(row.subject.pid)],
			["Service.name.wide", (row) => row.service],
		],
		service: [["Processes.number", (row) => row.last_seen === null && String(row.processes)]],
		cgroup: [["Limit.number", (row) => row.words.limit]],
	};
	return rankedTable([["Name.name", rankedLink], ...names[query.kind], PRESENCE_COLUMN, ...figureColumns(query)], rows);
}

/** @returns {string} one of ORDERS */
function chosenOrder() {
	const { order = "" } = here().parameters;
	return Object.keys(ORDERS).includes(order) ? order : "growth";
}

/** @param {number} limit @returns {SubjectQuery} */
function listQuery(limit) {
	const { list = "", match = "", service, offset } = here().parameters;
	const kind = ["service", "cgroup"].includes(list) ? list : "process";
	return {
		kind,
		order: chosenOrder() === "network" ? "io" : chosenOrder(),
		match: tidied(match),
		service: kind === "cgroup" ? undefined : service,
		offset: Number(offset) || undefined,
		limit,
	};
}

/** @param {SubjectQuery} query */
function rankingTools({ kind, match, service }) {
	const search = Object.assign(document.createElement("input"), {
		id: "search",
		type: "search",
		placeholder: "Name or pid",
		value: match ?? "",
		ariaLabel: "Search",
	});
	/** @param {Place["parameters"]} [changes] */
	const changed = (changes) => () => hereWith({ match: tidied(search.value), offset: null, ...changes });
	search.onchange = () => go(changed()());
	const kinds = Object.entries({ process: "Processes", service: "Services", cgroup: "Cgroups" });
	return [
		!!service && el("span", `Only ${service}. `, link(changed({ service: null }), "Show all")),
		!bundle && search,
		chosenOrder() !== "network" &&
			choices(kinds.map(([list, label]) => [label, changed({ list }), kind === list])),
		choices(
			Object.entries(ORDERS).map(([order, words]) => [
				String(words?.[0]),
				changed({ order }),
				chosenOrder() === order,
			]),
		),
	];
}

/** @param {SubjectQuery} query @param {SubjectList} list @param {number} count of its rows that are shown */
function rankingNote({ kind, order, offset = 0 }, list, count) {
	const { subjects, total, since, time, thinned } = list;
	const end = offset + count;
	const more =
		here().view === "list"
			? link(hereWith({ offset: end }), "Later rows.")
			: link(placeOf("list", here().parameters), "List all.");
	const explanation = ORDERS[order]?.[2];
	return note(
		`${offset ? `${offset + 1} to ` : ""}${end} of ${total}, from ${timesWords(since ?? 0, time ?? 0)}. `,
		explanation && `Memory is anonymous and swapped. ${explanation} `,
		explanation && kind === "service" && "Pages that workers share count for each here, and once in the treemap. ",
		explanation && thinned && "Only part of the samples was read, so a short peak may be missing. ",
		thinningWords(list),
		offset > 0 && link(hereWith({ offset: Math.max(offset - PAGE_ROWS, 0) || null }), "Earlier rows. "),
		count < subjects.length ? "The others had none." : !bundle && end < total && more,
	);
}

/** @param {SubjectQuery} query @param {SubjectList|Error} list */
function rankingBody(query, list) {
	if (list instanceof Error) return [failure(list)];
	const none = query.match ? `Nothing matches "${query.match}"` : "None was recorded";
	if (!list.subjects.length) return [note(`${none} in this range.`)];
	const listsIdle = ["growth", "rise", "size"].includes(query.order) || query.match || query.service;
	const rows = list.subjects.filter(
		(row) => listsIdle || row.amount > 0 || (query.order === "io" && row.values.children_io_bytes),
	);
	return [rows.length > 0 && subjectTable(query, rows), rankingNote(query, list, rows.length)];
}

/** @param {SubjectQuery} query @param {SubjectList|Error} list @param {Devices} devices */
function rankingSection(query, list, devices) {
	const order = chosenOrder();
	const title = String(ORDERS[order]?.[1]);
	if (order === "network")
		return section(
			title,
			rankingTools(query),
			deviceTables(devices, ["netns", "interface"], query.match),
			note("Linux counts traffic for each interface and for each container's network, but not for a process."),
		);
	return section(
		title,
		rankingTools(query),
		rankingBody(query, list),
		order === "io" && deviceTables(devices, ["disk", "filesystem"]),
	);
}

/** @type {View} */
async function listView(show) {
	const query = listQuery(PAGE_ROWS);
	const span = chosenSpan();
	const [list, devices] = await Promise.all([
		orError(getSubjects(query, span)),
		query.order === "io" ? getDevices(span) : {},
	]);
	await show(query.service ?? "List", [rankingSection(query, list, devices)]);
}
