// The page of `memfloor heap`: a process's resident memory as a treemap.

addEventListener("DOMContentLoaded", () => {
	/** @type {HeapBundle} */
	const { headline, notes, root, types } = JSON.parse(byId("bundle").textContent ?? "");
	setTreemap(root, "the resident memory");
	followTheme();
	document.title = printable(`${root.name} · memfloor heap`);
	fill(byId("headline"), headline);
	fill(
		byId("notes"),
		notes.map(({ text }) => el("p", text)),
	);
	const rows = types.map(({ type, count, bytes }) => [
		sizeWords(bytes),
		shareWords(bytes),
		countWords(count),
		type ?? "?",
	]);
	const columns = ["Size.number", "Share.number", "Count.number.wide", "Type.rest.name"];
	fill(byId("types"), rows.length > 0 && section("Largest types in the whole heap", null, table(columns, rows)));
	drawTreemap();
	followTreemap();
	byId("view").setAttribute("aria-busy", "false");
});
