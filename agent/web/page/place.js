// What the page shows is all in the URL's fragment, so every view can be linked to and Back undoes a zoom.

/**
 * @typedef {object} Place
 * @property {string} view "" for the overview, "incident", "host", "process", "service" or "cgroup"
 * @property {Record<string, string|number|null|undefined>} parameters
 */

/** @param {Place["parameters"]} parameters */
function queryString(parameters) {
	const given = Object.entries(parameters).filter(
		([, value]) => value !== null && value !== undefined && value !== "",
	);
	const text = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
	return text && `?${text}`;
}

/** @param {Place} place */
function placeHash(place) {
	return `#/${place.view}${queryString(place.parameters)}`;
}

/** @returns {{view: string, parameters: Record<string, string|undefined>}} */
function here() {
	if (!location.hash && bundle?.incident) return incidentPlace(bundle.incident);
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
