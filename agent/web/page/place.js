// What the page shows is all in the URL's fragment, so every view can be linked to and Back undoes a zoom.

/**
 * @typedef {object} Place
 * @property {string} view "" for the overview, "incident", "host", "process", "service" or "cgroup"
 * @property {Record<string, string|number|null|undefined>} parameters
 */

/** @typedef {{begin?: string, end?: string}} Span as the API takes it */

/** @param {Place["parameters"]} parameters */
function queryString(parameters) {
	const given = Object.entries(parameters).filter(([, value]) => value !== null && value !== undefined && value !== "");
	const text = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
	return text && `?${text}`;
}

/** @param {Place} place */
function placeHash(place) {
	return `#/${place.view}${queryString(place.parameters)}`;
}

/** @returns {{view: string, parameters: Record<string, string|undefined>}} */
function here() {
	if (!location.hash && bundle?.incident)
		return incidentPlace(bundle.incident);
	const [, view, query] = location.hash.match(/^#?\/?([^?]*)(.*)$/s) ?? [];
	return { view, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {Place["parameters"]} changes @returns {Place} */
function hereWith(changes) {
	return { view: here().view, parameters: { ...here().parameters, ...changes } };
}

/** @param {Place} place */
function go(place) {
	location.hash = placeHash(place);
}

/** @param {number} id */
function incidentPlace(id) {
	return { view: "incident", parameters: { id: String(id) } };
}

/** @param {Subject} subject @param {Span} [span] @returns {Place} */
function subjectPlace({ kind, ...parameters }, span = {}) {
	return { view: kind, parameters: { ...parameters, ...span } };
}

/**
 * The range that the URL asks for.
 * @param {Span} otherwise
 * @returns {Span}
 */
function chosenSpan(otherwise) {
	const { begin, end } = here().parameters;
	if (begin === "all")
		return {};
	return begin || end ? { begin, end } : otherwise;
}

/** @param {number} begin @param {number} end in epoch seconds */
function zoomTo(begin, end) {
	go(hereWith({ begin: begin.toFixed(1), end: Math.max(end, begin + 1).toFixed(1) }));
}

/** @param {string} usual the label of the range that the view has by itself */
function rangeChoices(usual) {
	const { begin, end } = here().parameters;
	const ranges = bundle ? [] : ["15m", "1h", "6h", "1d", "7d", "all"];
	const labels = ranges.includes(usual) ? ranges : [usual, ...ranges];
	return choices(labels.map((label) => [label, hereWith({ begin: label === usual ? null : label, end: null }), !end && label === (begin ?? usual)]));
}
