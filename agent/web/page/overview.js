// The first view: what leaks, how the host is doing, who used what, and where the memory is.

const MOST_CARDS = 4;
const SAME_KILL_SECONDS = 60;

/**
 * What gets a card. An OOM kill in the night is still news in the morning, and more so than a suspect.
 * @param {Incident[]} incidents most urgent first
 */
function newsAmong(incidents) {
	const now = bundle?.made ?? latestStatus?.time ?? 0;
	const open = incidents.filter((incident) => !incident.closed);
	const killed = incidents.filter(
		({ outcome, closed }) => outcome === "oom_killed" && (bundle || isRangePinned() || now - (closed ?? 0) < DAY),
	);
	const pressing = open.filter((incident) => incident.severity !== "info");
	return [...new Set([...pressing, ...killed.slice(0, MOST_CARDS / 2), ...open])].slice(0, MOST_CARDS);
}

/** @param {IncidentList} list */
function headline({ total, leaking: leaks, suspect: suspects }) {
	if (bundle && !total) return "No incident in this range";
	const counts = [leaks ? counted(leaks, "leak") : "No confirmed leak", suspects && counted(suspects, "suspect")]
		.filter(Boolean)
		.join(", ");
	if (bundle) return leaks + suspects ? `${counts} still open` : "No incident still open";
	if (leaks + suspects) return counts;
	if (!latestStatus || latestStatus.stalled) return "The present is unknown";
	const { judged } = latestStatus.processes;
	return judged
		? `No leaks among the ${counted(judged, "process", "processes")} that could be judged`
		: "Too early to tell";
}

function blindSpots() {
	const spots = bundle
		? (bundle.blind_spots ?? ["anything since the recording ended: no agent was running"])
		: (latestStatus?.blind_spots ?? []);
	return (
		spots.length > 0 &&
		el(
			"div.note.blind",
			"Not seen:",
			el(
				"ul",
				spots.map((spot) => el("li", spot)),
			),
		)
	);
}

/**
 * The kernel kills also what never leaked, such as a process that took a great deal at once.
 * @param {RecordedEvent[]} events
 * @param {Incident[]} incidents
 */
function unexplainedKills(events, incidents) {
	/** @param {RecordedEvent} kill @param {Incident} incident */
	function isTold(kill, { name, outcome, closed, post_mortem: postMortem }) {
		const time = postMortem?.time ?? (outcome === "oom_killed" ? closed : null);
		return time !== null && (name === kill.name || Math.abs(time - kill.time) < SAME_KILL_SECONDS);
	}
	const kills = events.filter((event) => event.kind === "oom_kill" && !incidents.some((each) => isTold(event, each)));
	if (!kills.length) return null;
	const last = kills[kills.length - 1];
	return Object.assign(
		link(
			placeBefore(last.time),
			el(
				"div.title",
				el("span.badge.critical", "OOM kill"),
				el("h3", `The kernel killed a process at ${formatRecentTime(last.time)}`),
			),
			el(
				"div.facts",
				kills.length > 1 && el("b", `${kills.length} kills in this range`),
				el("span", last.detail ?? "No incident was open for it."),
				!bundle && el("span", "See who grew just before."),
			),
		),
		{ className: "card" },
	);
}

/** @param {IncidentList} list @param {RecordedEvent[]} events */
function verdictSection(list, events) {
	const { incidents } = list;
	return el(
		"div.verdict",
		!bundle && !!here().parameters.end && note("Now, whatever the range:"),
		el("h1", headline(list)),
		el("div.cards", newsAmong(incidents).map(incidentCard), unexplainedKills(events, incidents)),
		blindSpots(),
	);
}

/** @param {IncidentList} list */
function otherIncidents({ incidents, total, error }) {
	const shown = newsAmong(incidents);
	const others = incidents.filter((incident) => !shown.includes(incident));
	return (
		(others.length > 0 || !!error) &&
		section(
			others.every((incident) => incident.closed) ? "Past incidents" : "Other incidents",
			null,
			others.length > 0 && incidentTable(others),
			!bundle && isRangePinned() && note("Of the closed ones, only those of this range are listed."),
			!!error && note(`Closed incidents are missing: ${error}`),
			total > incidents.length &&
				note(`${total - incidents.length} more are listed by `, el("code", "memfloor leaks --all"), "."),
		)
	);
}

/**
 * What is open now counts whatever the range, and the status has all of it.
 * @param {IncidentList|Error} listed
 * @returns {IncidentList}
 */
function withOpenIncidents(listed) {
	const list =
		listed instanceof Error ? { incidents: [], total: 0, leaking: 0, suspect: 0, error: listed.message } : listed;
	if (!latestStatus || !(listed instanceof Error || isRangePinned())) return list;
	const open = latestStatus.leaks;
	const leaking = open.filter((incident) => incident.state === "leaking").length;
	const closed = list.incidents.filter((incident) => incident.closed);
	const total = list.total - list.leaking - list.suspect + open.length;
	return { incidents: [...open, ...closed], total, leaking, suspect: open.length - leaking, error: list.error };
}

/**
 * What is open comes from the agent's memory, and is shown without waiting for the disk.
 * @type {View}
 */
async function overview(show) {
	const span = chosenSpan();
	const query = listQuery(OVERVIEW_ROWS);
	const provisional = [verdictSection(withOpenIncidents(new Error()), []), note("Reading the history…")];
	if (!bundle) await show("", provisional, { isProvisional: true });
	const listing = orError(getSubjects(query, span));
	const isOfAll = query.kind === "process" && !query.match && !query.service;
	const [incidents, series, subjects, processes, devices, memory] = await Promise.all([
		orError(getIncidents()),
		orError(getSeries({ kind: "host" }, span)),
		listing,
		isOfAll ? listing : orError(getSubjects({ kind: "process", order: "growth", limit: 1 }, span)),
		getDevices(span),
		orError(getMemory(span)),
	]);
	const list = withOpenIncidents(incidents);
	const hasSeries = !(series instanceof Error);
	const parts = [
		verdictSection(list, hasSeries ? series.events : []),
		hasSeries ? hostSection(series, processes, devices) : section("Host", null, failure(series)),
		rankingSection(query, subjects, devices),
		otherIncidents(list),
		memorySection(memory),
		hasSeries && eventSection(series),
	];
	await show("", parts, { series: hasSeries ? series : undefined });
}
