// Memory as nested tiles, each with an area to match its size. It fills #map, #trail, #details and any #parts.

/** In pixels. A tile shows its parts only if they get this much room, and one too small to point at is left out. */
const TILE = { heading: 22, line: 18, inset: 3, leastInside: { width: 140, height: 44 }, leastLabelled: 60, least: 4 };
/** @type {Partial<Record<Part["role"], string>>} */
const ROLE_WORDS = { holder: "Held by ", type: "Type " };

/** @type {Part[]} from the whole down to the part that fills the map */
let zoomPath = [];
/** What shares are of. */
let wholeWords = "";

/**
 * A zoom outlasts a new tree, as far as that has the same parts.
 * @param {Part} root
 * @param {string} words
 */
function setTreemap(root, words) {
	const path = [root];
	for (const { name } of zoomPath.slice(1)) {
		const part = path[path.length - 1].parts.find((each) => each.name === name && each.parts.length);
		if (!part) break;
		path.push(part);
	}
	[zoomPath, wholeWords] = [path, words];
}

/** @param {number|null} bytes */
function sizeWords(bytes) {
	return bytes === null ? "unknown" : formatBytes(bytes);
}

/** @param {number|null} bytes */
function shareWords(bytes) {
	const percent = (100 * (bytes ?? NaN)) / (zoomPath[0].bytes ?? NaN);
	if (!Number.isFinite(percent)) return "unknown";
	return percent > 0 && percent < 0.1 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number|null} count */
function countWords(count) {
	return count?.toLocaleString("en-US") ?? "";
}

/** @param {Part} whole */
function largestFirst({ parts }) {
	return [...parts].sort((first, second) => Number(second.bytes) - Number(first.bytes));
}

/** @param {Part} whole */
function sumOfParts({ parts }) {
	return parts.reduce((sum, part) => sum + Number(part.bytes), 0);
}

/** @param {Part[]} [path] none gives the hint */
function showDetails(path) {
	if (!path) {
		const hint = "Point at a tile or tab to it for details. A click or Enter zooms in, and Escape zooms out.";
		fill(byId("details"), el("span.quiet", hint));
		return;
	}
	const part = path[path.length - 1];
	const within = path.slice(1, -1).map(({ name }) => name);
	fill(
		byId("details"),
		ROLE_WORDS[part.role],
		el("b", part.name),
		`: ${sizeWords(part.bytes)}`,
		!!zoomPath[0].bytes && `, ${shareWords(part.bytes)} of ${wholeWords}`,
		part.count !== null && `, ${countWords(part.count)} of them`,
		!!part.change && `, ${formatChange(part.change)} over the range`,
		".",
		within.length > 0 && el("span.quiet", ` Within ${within.join(" › ")}.`),
	);
}

/**
 * A part without parts is shown among its neighbours.
 * @param {Part[]} path
 */
function zoomTo(path) {
	const part = path[path.length - 1];
	const left = zoomPath[zoomPath.length - 1];
	zoomPath = part.parts.length || path.length === 1 ? path : path.slice(0, -1);
	const labels = drawTreemap();
	// The element that had the focus is gone. On the way out, it goes to the tile that was left.
	(labels.get(part) ?? labels.get(left) ?? labels.values().next().value)?.focus({ preventScroll: true });
	document.getElementById("trail")?.scrollIntoView({ block: "nearest" });
}

/** @param {Part} part @returns {Child} nothing for a change that is slight beside its size */
function changeMark({ bytes, change }) {
	return !!change && Math.abs(change) > Number(bytes) / 100 && el("em", ` ${formatChange(change)}`);
}

/** @param {Part[]} path @param {boolean} hasText */
function tileLabel(path, hasText) {
	const part = path[path.length - 1];
	const label = button("", () => zoomTo(path));
	if (hasText) fill(label, el("span", part.name), el("small", sizeWords(part.bytes), changeMark(part)));
	label.ariaLabel = printable(`${part.name}, ${sizeWords(part.bytes)}`);
	label.onfocus = label.onmouseenter = () => showDetails(path);
	return label;
}

/**
 * Estimates can add up to more than their whole, so the parts share the room by their own sum.
 * @param {Part[]} path @param {Box} room @param {Map<Part, HTMLElement>} labels is added to
 * @returns {HTMLElement[]}
 */
function drawTiles(path, room, labels) {
	const whole = path[path.length - 1];
	const children = largestFirst(whole).flatMap((part) => (part.bytes ? { part, value: part.bytes, ...room } : []));
	d3.treemapSquarify({ value: sumOfParts(whole), children }, room.x0, room.y0, room.x1, room.y1);
	return children.flatMap(({ part, x0, y0, x1, y1 }) => {
		const [width, height] = [x1 - x0, y1 - y0];
		if (Math.min(width, height) < TILE.least) return [];
		const inside = { x0: TILE.inset, y0: TILE.heading, x1: width - TILE.inset, y1: height - TILE.inset };
		const isOpen =
			part.parts.length > 0 &&
			inside.x1 - inside.x0 >= TILE.leastInside.width &&
			inside.y1 - inside.y0 >= TILE.leastInside.height;
		const label = tileLabel([...path, part], width >= TILE.leastLabelled && height >= TILE.heading);
		labels.set(part, label);
		const tile = el(`div.tile.${part.role}`, label, isOpen && drawTiles([...path, part], inside, labels));
		tile.classList.toggle("open", isOpen);
		const nameLines = Math.floor((height - TILE.heading) / TILE.line);
		tile.classList.toggle("low", nameLines < 1);
		label.style.setProperty("--lines", String(nameLines));
		Object.assign(tile.style, { left: `${x0}px`, top: `${y0}px`, width: `${width}px`, height: `${height}px` });
		return tile;
	});
}

/**
 * The same in whole names, and with those too small for a tile.
 * @param {Part} whole
 */
function partsSection(whole) {
	const hasCounts = whole.parts.some((part) => part.count !== null);
	const hasChanges = whole.parts.some((part) => typeof part.change === "number");
	/** @param {Part} part */
	const name = (part) => (part.history ? link(part.history, part.name) : part.name);
	const rows = largestFirst(whole).map((part) => [
		sizeWords(part.bytes),
		shareWords(part.bytes),
		...(hasCounts ? [countWords(part.count)] : []),
		...(hasChanges ? [!!part.change && formatChange(part.change)] : []),
		part.parts.length ? button(part.name, () => zoomTo([...zoomPath, part])) : name(part),
	]);
	const optional = [...(hasCounts ? ["Count.number.wide"] : []), ...(hasChanges ? ["Change.number"] : [])];
	return section(
		`In ${whole.name}`,
		null,
		table(["Size.number", hasChanges ? "Share.number.wide" : "Share.number", ...optional, "Part.rest.name"], rows),
		sumOfParts(whole) > (whole.bytes ?? Infinity) &&
			note(`These are estimates, and add up to more than its ${sizeWords(whole.bytes)}.`),
	);
}

/** @returns {Map<Part, HTMLElement>} the label of each tile */
function drawTreemap() {
	const whole = zoomPath[zoomPath.length - 1];
	const [map, parts] = ["map", "parts"].map((id) => document.getElementById(id));
	const labels = new Map();
	if (!map) return labels;
	fill(
		byId("trail"),
		zoomPath.map((part, i) =>
			part === whole ? el("b", part.name) : button(part.name, () => zoomTo(zoomPath.slice(0, i + 1))),
		),
		el("span.quiet", sizeWords(whole.bytes)),
	);
	map.className = whole.role;
	fill(
		map,
		drawTiles(zoomPath, { x0: 0, y0: 0, x1: map.clientWidth, y1: map.clientHeight }, labels),
		!whole.parts.length && note("How this memory divides is not known."),
	);
	if (parts) fill(parts, whole.parts.length > 0 && partsSection(whole));
	showDetails();
	return labels;
}

function followTreemap() {
	addEventListener("resize", drawTreemap);
	addEventListener("keydown", ({ key, target }) => {
		if (key === "Escape" && zoomPath.length > 1 && !(target instanceof HTMLInputElement))
			zoomTo(zoomPath.slice(0, -1));
	});
}
