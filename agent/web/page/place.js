// What the page shows is all in the URL's fragment, so every view can be linked to and Back undoes a zoom.

/**
 * @typedef {object} Place
 * @property {string} view "" for the overview, "incident", "list", "memory", or a kind of subject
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
	if (!location.hash && bundle?.incident) return { view: "incident", parameters: { id: String(bundle.incident) } };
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

/** @param {string} view @param {Place["parameters"]} [parameters] @returns {Place} with the range in force */
function placeOf(view, parameters) {
	return { view, parameters: { ...parameters, ...rangeInForce() } };
}

function overviewPlace() {
	const { begin, end } = here().parameters;
	return { view: "", parameters: { begin, end } };
}

/**
 * An incident has a range of its own, which gives way only to one that the reader chose.
 * @param {number} id
 * @returns {Place}
 */
function incidentPlace(id) {
	const { begin = USUAL_RANGE } = here().parameters;
	return begin === USUAL_RANGE ? { view: "incident", parameters: { id } } : placeOf("incident", { id });
}

/** @param {Subject} subject */
function subjectPlace({ kind, ...parameters }) {
	return placeOf(kind, parameters);
}
