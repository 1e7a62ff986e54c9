// Where answers come from: the agent, or the bundle in a report.

/** @type {Bundle|null} */
const bundle = JSON.parse(document.getElementById("bundle")?.textContent ?? "null");

const TIMEOUT_MS = 30000;
/**
 * Questions about history wait in these, so that the browser keeps a connection free for the status.
 * @type {Promise<unknown>[]}
 */
const queues = Array(3).fill(Promise.resolve());

class ApiError extends Error {
	/** @param {string} message @param {number|"gone"|"hangs"} status HTTP's, if there was an answer */
	constructor(message, status) {
		super(message);
		this.status = status;
	}
}

/** @param {string} path @param {Place["parameters"]} [parameters] */
async function ask(path, parameters = {}) {
	const timeout = new AbortController();
	setTimeout(() => timeout.abort(), TIMEOUT_MS);
	// With this header a refused token comes back as an answer, and not as the browser's dialogue.
	const options = { signal: timeout.signal, headers: { "X-Requested-With": "fetch" } };
	const reply = await fetch(`api/v1/${path}${queryString(parameters)}`, options).catch(() =>
		Promise.reject(new ApiError("the agent does not answer", timeout.signal.aborted ? "hangs" : "gone")),
	);
	const answer = await reply.json().catch(() => ({ error: `the answer is not JSON (HTTP ${reply.status})` }));
	if (!reply.ok) throw new ApiError(answer.error, reply.status);
	return answer;
}

/**
 * It is not asked if the reader has moved on by its turn.
 * @param {string} path
 * @param {Place["parameters"]} [parameters]
 */
function askQueued(path, parameters) {
	const turn = renders;
	const answer = queues[0].then(() => (turn === renders ? ask(path, parameters) : Promise.reject(new Error("left"))));
	queues.push(answer.catch(() => null));
	queues.shift();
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

/** @param {Subject} subject @param {Child} label */
function subjectLink(subject, label) {
	return !bundle || bundledSeries(subject) ? link(subjectPlace(subject), label) : label;
}

/** @returns {Promise<Recording>} */
async function getRecording() {
	return bundle ? bundle.recording : ask("recording");
}

/** @returns {Promise<IncidentList>} of the range if the reader has asked about a particular time, and else all */
async function getIncidents() {
	const span = isRangePinned() ? chosenSpan() : {};
	return bundle ? bundle.incidents : askQueued("incidents", { ...span, order: "latest", limit: 200 });
}

/** @param {string} id @returns {Promise<Story & {series?: Series}>} */
async function getStory(id) {
	if (bundle) return included(bundle.stories.find((story) => String(story.incident.id) === id));
	return askQueued(`incidents/${encodeURIComponent(id)}`);
}

/** @param {Subject} subject @param {Span} span @param {string} [fields] @returns {Promise<Series>} */
async function getSeries(subject, span, fields) {
	if (bundle) return included(bundledSeries(subject));
	// Times cannot be spelled before the host's zone is known.
	await recordingRead;
	const points = Math.max(100, Math.min(800, Math.round(byId("view").clientWidth / 2)));
	return askQueued("series", { ...subject, ...span, fields, points });
}

/** @param {SubjectQuery} query @param {Span} span @returns {Promise<SubjectList>} */
async function getSubjects(query, span) {
	return bundle ? included(bundle.subjects[query.order]?.[query.kind]) : askQueued("subjects", { ...query, ...span });
}

/** @param {Span} span @returns {Promise<MemoryTree>} */
async function getMemory(span) {
	return bundle ? bundle.memory : askQueued("memory", span);
}

/**
 * For a part of a view, whose failure leaves the others standing.
 * @template T
 * @param {Promise<T>} answer
 * @returns {Promise<T|Error>}
 */
function orError(answer) {
	return answer.catch((/** @type {Error} */ error) => error);
}
