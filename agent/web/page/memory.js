// Where the host's RAM is at the end of the range, and what changed over it.

const MOST_CHANGES = { brief: 5, whole: 12 };

/** @type {Record<string, Part["role"]|undefined>} of the parts at the top. The others are the kernel's. */
const MEMORY_ROLES = {
	services: "service",
	"page cache": "cache",
	"ZFS cache": "cache",
	tmpfs: "lost",
	free: "free",
	"per-CPU free lists": "free",
	unexplained: "rest",
};

/**
 * The agent lists each part after its parent.
 * @param {MemoryTree} tree
 * @returns {Part}
 */
function memoryRoot({ total_bytes: bytes, parts }) {
	/** @type {Part} */
	const root = { name: "RAM", role: "process", bytes, count: null, parts: [] };
	/** @type {Map<string|null, Part>} */
	const known = new Map([[null, root]]);
	for (const row of parts) {
		const parent = known.get(row.parent) ?? root;
		const role = parent === root ? (MEMORY_ROLES[row.part] ?? "kind") : parent.role;
		/** @type {Part} */
		const part = { name: row.name, role, bytes: row.bytes, change: row.change_bytes, count: null, parts: [] };
		if (row.pid && !bundle) part.history = subjectPlace({ kind: "process", pid: row.pid });
		known.set(row.part, part);
		parent.parts.push(part);
	}
	return root;
}

/** @param {Part[]} path @returns {Part[][]} the way to each part that has none of its own */
function leavesOf(path) {
	const { parts } = path[path.length - 1];
	return parts.length ? parts.flatMap((part) => leavesOf([...path, part])) : [path];
}

/**
 * What is free changes by what the others do, and so tells nothing.
 * @param {Part} root
 * @param {number} most
 */
function changeTable(root, most) {
	const changes = leavesOf([root])
		.map((path) => ({ ...path[path.length - 1], within: path.slice(1, -1).map(({ name }) => name) }))
		.filter(({ change, role }) => change && role !== "free")
		.sort((first, second) => Math.abs(Number(second.change)) - Math.abs(Number(first.change)));
	const rows = changes
		.slice(0, most)
		.map(({ name, within, bytes, change, history }) => [
			history ? link(history, name) : name,
			within.join(" › "),
			sizeWords(bytes),
			changeCell(change ?? null),
		]);
	return (
		rows.length > 0 && [
			el("h3.table-title", "What changed most"),
			table(["Part.name", "Within.name", "Size.number", "Change.number"], rows, "table.stacked"),
		]
	);
}

/** @param {string} kind @param {string} id @param {Record<string, string>} [attributes] */
function treemapHolder(kind, id, attributes) {
	return Object.assign(el(kind), { id, ...attributes });
}

/** @param {MemoryTree|Error} tree */
function memorySection(tree) {
	const title = "Where the memory is";
	if (tree instanceof Error) return section(title, null, failure(tree));
	if (tree.time === null) return section(title, null, note("The host's memory was not recorded in this range."));
	const isBrief = here().view !== "memory";
	const root = memoryRoot(tree);
	setTreemap(root, "RAM");
	const made = section(
		title,
		isBrief && link(placeOf("memory"), "All parts"),
		treemapHolder("nav", "trail", { ariaLabel: "Where you are" }),
		treemapHolder("div", "map", { role: "group", ariaLabel: "Treemap" }),
		treemapHolder("p", "details", { role: "status" }),
		changeTable(root, isBrief ? MOST_CHANGES.brief : MOST_CHANGES.whole),
		note(
			`At ${formatRecentTime(tree.time)}`,
			tree.since !== null && `, with the changes since ${formatRecentTime(tree.since)}`,
			". Shared pages count once.",
			tree.available_bytes !== null && ` ${formatBytes(tree.available_bytes)} could be had without swapping.`,
			!!tree.swap_used_bytes && ` ${formatBytes(tree.swap_used_bytes)} more is in swap.`,
		),
	);
	made.classList.add("ram");
	made.classList.toggle("brief", isBrief);
	return made;
}

/** @type {View} */
async function memoryView(show) {
	await show("Memory", [memorySection(await getMemory(chosenSpan())), treemapHolder("div", "parts")]);
}
