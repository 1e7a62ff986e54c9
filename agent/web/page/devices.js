// Disks, file systems, interfaces and containers' networks, the busiest first.

/** @typedef {Record<string, SubjectList|Error|undefined>} Devices by kind */

const DEVICE_ROWS = 20;

/** @type {Record<string, [one: string, many: string, order: string]|undefined>} */
const DEVICE_TITLES = {
	disk: ["A disk", "Disks", "busy"],
	filesystem: ["A file system", "File systems", "busy"],
	interface: ["A network interface", "Interfaces", "io"],
	netns: ["A network namespace", "Containers' networks", "io"],
};

/** @param {Span} span @returns {Promise<Devices>} */
async function getDevices(span) {
	const lists = Object.entries(DEVICE_TITLES).map(async ([kind, titles]) => [
		kind,
		await orError(getSubjects({ kind, order: String(titles?.[2]), limit: DEVICE_ROWS }, span)),
	]);
	return Object.fromEntries(await Promise.all(lists));
}

/** @param {Devices} devices @param {string} kind @returns {Ranked[]} */
function devicesOf(devices, kind) {
	const list = devices[kind];
	return !list || list instanceof Error ? [] : list.subjects;
}

/**
 * A namespace's name is only a number.
 * @param {Ranked} row
 */
function deviceLink({ subject, name, label }) {
	return subjectLink(subject, subject.kind === "netns" ? (label ?? name) : name);
}

/** @param {string} title @param {string[]} fields @returns {Column} */
function troubleColumn(title, fields) {
	return [
		`${title}.number`,
		({ values }) => {
			const count = fields.reduce((sum, field) => sum + (values[field] ?? 0), 0);
			return count > 0 && formatNumber(count);
		},
	];
}

/** @param {string} kind @returns {Column[]} */
function deviceColumns(kind) {
	if (kind === "disk")
		return [
			["Label.name", (row) => row.label],
			rateColumn("Busy", ["busy_seconds"], formatShare),
			valueColumn("Reads", "reads", formatNumber),
			valueColumn("Writes", "writes", formatNumber),
			...figureColumns({ kind, order: "io" }),
		];
	if (kind === "filesystem")
		return [
			["Type", (row) => row.type],
			["Fullest.number", (row) => el(row.amount >= NEARLY_FULL ? "b.alarming" : "span", formatShare(row.amount))],
			valueColumn("Used", "used_bytes", formatBytes),
			valueColumn("Available", "available_bytes", formatBytes),
			["Inodes.number", ({ values }) => !!values.inodes && formatShare((values.used_inodes ?? 0) / values.inodes)],
			["Peak.number", (row) => row.peak_bytes !== null && formatBytes(row.peak_bytes)],
			["Growth.number", (row) => changeCell(row.growth_bytes)],
		];
	return [
		["Type", (row) => row.type],
		troubleColumn("Drops", ["receive_drops", "send_drops"]),
		troubleColumn("Errors", ["receive_errors", "send_errors"]),
		valueColumn("Received", "received_bytes", formatBytes),
		valueColumn("Sent", "sent_bytes", formatBytes),
	];
}

/** @param {Devices} devices @param {string[]} kinds @param {string} [match] @returns {Child[]} */
function deviceTables(devices, kinds, match = "") {
	const words = match.toLowerCase().split(" ");
	const tables = kinds.flatMap((kind) => {
		const list = devices[kind];
		const rows = devicesOf(devices, kind).filter(({ name, label }) =>
			words.every((word) => `${name} ${label ?? ""}`.toLowerCase().includes(word)),
		);
		const title = el("h3.table-title", DEVICE_TITLES[kind]?.[1]);
		if (list instanceof Error) return [title, failure(list)];
		if (!list || !rows.length) return [];
		return [
			title,
			rankedTable([["Name.name", deviceLink], PRESENCE_COLUMN, ...deviceColumns(kind)], rows),
			list.total > list.subjects.length && note(`Only the first ${list.subjects.length} of ${list.total}.`),
		];
	});
	return tables.length ? tables : [note(`No such device${match && ` as "${match}"`} was recorded in this range.`)];
}
