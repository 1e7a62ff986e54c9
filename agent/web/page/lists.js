// Cards and tables of incidents, and the table of events.

const FIRST_ROWS = 8;
const LEAD_UP_SECONDS = 15 * 60;

/**
 * A table whose later rows unfold.
 * @param {string[]} columns
 * @param {Child[][]} rows
 * @param {string} name for the URL
 */
function foldedTable(columns, rows, name) {
	const isOpen = here().parameters.all === name || rows.length <= FIRST_ROWS;
	return [
		table(columns, isOpen ? rows : rows.slice(0, FIRST_ROWS), "table.stacked"),
		!isOpen && note(link(hereWith({ all: name }), `Show ${rows.length - FIRST_ROWS} more`)),
	];
}

/** @param {Incident} incident @returns {HTMLElement[]} */
function incidentRemarks(incident) {
	const { closed, pids, restart } = incident;
	return [
		pids.length > 1 && el("span", `${pids.length} processes`),
		!closed && restart?.order === 1 && restart.leaks > 1 && el("b", "restart first"),
		followUpWords(incident) && el("span", followUpWords(incident)),
	].flatMap((remark) => remark || []);
}

/** @param {Incident} incident */
function incidentCard(incident) {
	const left = incident.closed ? null : incident.words.time_left;
	const { rate } = incident.words;
	const card = link(
		incidentPlace(incident.id),
		el("div.title", incidentBadge(incident), el("h3", incident.name, el("span", ` ${verdictWords(incident)}`))),
		el(
			"div.facts",
			rate !== null && el("b", rate),
			rate !== null && el("span", `since ${formatRecentTime(incident.onset)}`),
			left !== null && el("span", "limit in ", el("b", left)),
			incident.closed !== null && el("span", `ended ${formatRecentTime(incident.closed)}`),
			el(
				"span",
				incident.pid ? [`pid ${incident.pid}`, incident.service].filter(Boolean).join(", ") : incident.kind,
			),
			incidentRemarks(incident),
			!!incident.silenced_until &&
				!incident.closed &&
				el("span", `silenced until ${formatRecentTime(incident.silenced_until)}`),
		),
		incident.post_mortem && el("div.cause", incident.post_mortem.summary),
		incident.diagnosis && el("div.cause", incident.diagnosis.summary),
	);
	card.className = "card";
	return card;
}

/** @param {Incident} incident */
function stateCell(incident) {
	const { closed, confirmed, words } = incident;
	if (!closed || ["fixed", "recurred"].includes(words.state)) return incidentBadge(incident);
	if (confirmed) return followUpWords(incident) ?? "was leaking";
	return words.rate === null ? "no leak" : "was suspect";
}

/** @param {Incident[]} incidents the open ones keep their order, and the closed follow, latest first */
function incidentTable(incidents) {
	const closed = incidents.filter((incident) => incident.closed);
	closed.sort((first, second) => Number(second.closed) - Number(first.closed) || second.id - first.id);
	return foldedTable(
		["Name.name", "Id.number", "Pid.number", "State", "What", "Rate.number", "Since.time", "Ended.time", "Outcome"],
		[...incidents.filter((incident) => !incident.closed), ...closed].map((incident) => [
			link(incidentPlace(incident.id), incident.name),
			String(incident.id),
			!!incident.pid && `${incident.pid}${incident.pids.length > 1 ? ` +${incident.pids.length - 1}` : ""}`,
			stateCell(incident),
			incident.words.signal,
			incident.words.rate,
			formatRecentTime(incident.onset),
			!!incident.closed && formatRecentTime(incident.closed),
			!!incident.closed && el(incident.outcome === "oom_killed" ? "b.alarming" : "span", verdictWords(incident)),
		]),
		"incidents",
	);
}

/**
 * The overview of the time that led up to a moment, when what ended then was still there.
 * @param {number} time
 * @returns {Place}
 */
function placeBefore(time) {
	return { view: "", parameters: { begin: (time - LEAD_UP_SECONDS).toFixed(3), end: (time - 0.001).toFixed(3) } };
}

/** @param {RecordedEvent} event */
function eventWords({ time, kind, detail, summary, incident, name, pid }) {
	if (kind === "incident" && incident) return link(incidentPlace(incident), summary ?? detail);
	if (kind === "oom_kill" && !bundle) return link(placeBefore(time), detail ?? "See who grew just before");
	return [pid && `${name}, pid ${pid}`, detail].filter(Boolean).join(": ");
}

/** @param {Series} series */
function eventSection(series) {
	const rows = [...series.events]
		.reverse()
		.map((event) => [
			formatRecentTime(event.time),
			el(event.kind === "oom_kill" ? "b.alarming" : "span", event.title),
			eventWords(event),
		]);
	return section(
		"Events",
		null,
		rows.length
			? foldedTable(["Time.time.plain", "Kind.time.plain", "Detail.rest.name"], rows, "events")
			: note("None in this range. ", el("code", "memfloor mark TEXT"), " puts a note on the timeline."),
		series.events_cut && note("Only the newest of each kind are listed. Zoom in for the others."),
	);
}
