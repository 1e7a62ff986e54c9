// Where answers come from: the agent, or the bundle in a report.

/** @type {Bundle|null} */
const bundle = JSON.parse(document.getElementById("bundle")?.textContent ?? "null");

const PATIENCE_MS = 30000;

/** @param {string} path @param {Place["parameters"]} [parameters] */
async function ask(path, parameters = {}) {
	const patience = new AbortController();
	setTimeout(() => patience.abort(), PATIENCE_MS);
	const reply = await fetch(`api/v1/${path}${queryString(parameters)}`, { signal: patience.signal }).catch(() =>
		Promise.reject(new Error("the agent does not answer")),
	);
	const answer = await reply.json().catch(() => ({ error: `the answer is not JSON (HTTP ${reply.status})` }));
	if (!reply.ok) throw new Error(answer.error);
	return answer;
}

/** @template T @param {T|undefined} answer */
function included(answer) {
	if (answer === undefined) throw new Error("this report does not include that");
	return answer;
}

/** @param {Subject} subject */
function subjectKey({ kind, pid, start_ticks, name }) {
	return [kind, pid, start_ticks, name].map((part) => part ?? "").join("/");
}

/** @param {Subject} subject */
function bundledSeries(subject) {
	const all = [...(bundle?.series ?? []), ...(bundle?.stories ?? []).map((story) => story.series)];
	return all.find((series) => subjectKey(series.subject) === subjectKey(subject));
}

/** @param {Subject} subject @param {Child} label @param {Span} [span] */
function subjectLink(subject, label, span) {
	return !bundle || bundledSeries(subject) ? link(subjectPlace(subject, span), label) : label;
}

/** @returns {Promise<Recording>} */
async function getRecording() {
	return bundle ? bundle.recording : ask("recording");
}

/** @returns {Promise<IncidentList>} */
async function getIncidents() {
	return bundle ? bundle.incidents : ask("incidents", { limit: 200 });
}

/** @param {string} id @returns {Promise<Story & {series?: Series}>} */
async function getStory(id) {
	if (bundle) return included(bundle.stories.find((story) => String(story.incident.id) === id));
	return ask(`incidents/${encodeURIComponent(id)}`);
}

/** @param {Subject} subject @param {Span} span @param {string} [fields] @returns {Promise<Series>} */
async function getSeries(subject, span, fields) {
	if (bundle) return included(bundledSeries(subject));
	// Times cannot be spelled before the host's zone is known.
	await recordingRead;
	const points = Math.max(100, Math.min(800, Math.round(byId("view").clientWidth / 2)));
	return ask("series", { ...subject, ...span, fields, points });
}

/**
 * @param {{kind: string, order: string, match?: string}} query
 * @param {Span} span
 * @returns {Promise<SubjectList>}
 */
async function getSubjects(query, span) {
	return bundle
		? included(bundle.subjects[query.order]?.[query.kind])
		: ask("subjects", { ...query, ...span, limit: 15 });
}
