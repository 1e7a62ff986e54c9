// One incident: this process, since then, this code.

/** @param {Incident} incident @returns {[string, Child, Child?]} */
function outlookFigure(incident) {
	const { closed, limit, seconds_to_limit: left } = incident;
	if (closed) return ["Ended", formatRecentTime(closed), `after ${formatDuration(closed - incident.onset)}`];
	if (!limit || left === null) return ["Limit", "none in sight"];
	const [soonest, latest] = [incident.seconds_to_limit_low, incident.seconds_to_limit_high].map(formatDuration);
	return ["Reaches its limit in", formatDuration(left), soonest !== latest && `${soonest} to ${latest}`];
}

/** @param {Incident} incident */
function incidentFigures(incident) {
	const { rate_low_per_hour: low, rate_high_per_hour: high, floor, onset_floor: before } = incident;
	const [slowest, fastest] = [low, high].map((rate) => incidentAmount(incident, rate ?? incident.rate_per_hour ?? 0));
	return figures([
		[
			incident.closed ? "Grew by" : "Grows by",
			incidentRate(incident),
			slowest !== fastest && `${slowest} to ${fastest}`,
		],
		[
			"Since",
			formatRecentTime(incident.onset),
			!incident.closed && `for ${formatDuration(incident.updated - incident.onset)}`,
		],
		[
			"Floor",
			floor === null ? "unknown" : incidentAmount(incident, floor),
			before !== null && `from ${incidentAmount(incident, before)}`,
		],
		outlookFigure(incident),
	]);
}

/** @param {Story} story */
function incidentLabels({ incident, subject }) {
	const { service, cgroup, pid } = incident;
	return el(
		"p.labels",
		el("span", `incident ${incident.id}`),
		subject.kind === "process" && el("span", "pid ", subjectLink(subject, String(pid))),
		subject.kind === "host" && el("span", subjectLink(subject, "the host")),
		incident.kind === "process" &&
			service !== null &&
			el("span", "service ", subjectLink({ kind: "service", name: service }, service)),
		cgroup !== null &&
			cgroup !== "/" &&
			el("span", "cgroup ", subjectLink({ kind: "cgroup", name: cgroup }, cgroup)),
	);
}

/** @param {Story} story @param {Series|Error} series @param {string[]} lines */
function evidenceSection(story, series, lines) {
	if (series instanceof Error)
		return section("Evidence", rangeTools("incident"), failure(series), accountText(lines));
	const isPartial = story.incident.kind === "cgroup" || story.incident.signal === "shmem";
	return section(
		"Evidence",
		rangeTools("incident", series),
		incidentChart(series, story),
		isPartial &&
			note("The floor leaves out what is accounted for elsewhere, so it may lie below what was measured."),
		series.time.length > 0 && chartHint(series),
		accountText(lines),
	);
}

/** @type {View} */
async function incidentView(show) {
	const story = await getStory(here().parameters.id ?? "0");
	const { incident, account } = story;
	const span = chosenSpan({ begin: String(story.begin), end: story.end ? String(story.end) : undefined });
	const series = story.series ?? (await getSeries(story.subject, span).catch((/** @type {Error} */ error) => error));
	const hasSeries = !(series instanceof Error);
	// A victim that did not leak is told with the diagnosis of what had been growing.
	const findings = (incident.diagnosis ?? incident.post_mortem?.growing?.[0]?.diagnosis)?.findings ?? [];
	show(incident.name, [
		el("div.title", el("h1", incident.name, el("span", ` ${verdictWords(incident)}`)), incidentBadge(incident)),
		incidentLabels(story),
		incident.rate_per_hour !== null && incidentFigures(incident),
		!!incident.diagnosis && findings.length > 0 && el("p.cause", `${findings[0].summary}.`),
		...Object.entries(account).map(([title, lines]) => {
			if (title === "Evidence") return evidenceSection(story, series, lines);
			return title === "Diagnosis" ? diagnosisSection(lines, findings) : section(title, null, accountText(lines));
		}),
		hasSeries &&
			series.time.length > 0 &&
			section("Meanwhile", null, smallCharts(series, PANELS[story.subject.kind])),
		hasSeries && eventSection(series),
		!bundle &&
			note("To hand this on: ", el("code.command", `memfloor report --incident ${incident.id} -o leak.html`)),
	]);
}
