// One incident: this process, since then, this code.

/** @param {Incident} incident @returns {[string, Child, Child?]} */
function outlookFigure({ closed, outcome, words }) {
	if (closed) return [outcome === "lost" ? "Last seen" : "Ended", formatTime(closed), `after ${words.duration}`];
	if (!words.time_left) return ["Limit", "none in sight"];
	return ["Reaches its limit in", words.time_left, words.time_left_range];
}

/** @param {Incident} incident */
function incidentFigures(incident) {
	const { closed, onset, words } = incident;
	return figures([
		[closed ? "Grew by" : "Grows by", words.rate, words.rate_range],
		["Since", closed ? formatTime(onset) : formatRecentTime(onset), !closed && `for ${words.duration}`],
		["Floor", words.floor ?? "unknown", words.onset_floor && `from ${words.onset_floor}`],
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
		incidentRemarks(incident),
		subject.kind === "host" && el("span", subjectLink(subject, "the host")),
		incident.kind === "process" &&
			service !== null &&
			el("span", "service ", subjectLink({ kind: "service", name: service }, service)),
		cgroup !== null &&
			cgroup !== "/" &&
			el("span", "cgroup ", subjectLink({ kind: "cgroup", name: cgroup }, cgroup)),
	);
}

/** @param {Story} story @param {Series|Error} series @param {Section} told */
function evidenceSection(story, series, told) {
	if (series instanceof Error) return section(told.title, null, failure(series), accountText(told));
	const isPartial = story.incident.kind === "cgroup" || story.incident.signal === "shmem";
	return section(
		told.title,
		null,
		incidentChart(series, story),
		isPartial &&
			note("The floor leaves out what is accounted for elsewhere, so it may lie below what was measured."),
		series.time.length > 0 && chartHint(series),
		accountText(told),
	);
}

/** @type {View} */
async function incidentView(show) {
	const story = await getStory(here().parameters.id ?? "0");
	const { incident, sections, stacks } = story;
	const own = { begin: String(story.begin), end: story.end ? String(story.end) : undefined };
	const series = story.series ?? (await orError(getSeries(story.subject, chosenSpan(own))));
	const hasSeries = !(series instanceof Error);
	const parts = [
		el("div.title", el("h1", incident.name, el("span", ` ${verdictWords(incident)}`)), incidentBadge(incident)),
		incidentLabels(story),
		incident.words.rate && incidentFigures(incident),
		!!incident.diagnosis && stacks.length > 0 && el("p.cause", `${stacks[0].summary}.`),
		...sections.map((told) => {
			if (told.kind === "evidence") return evidenceSection(story, series, told);
			if (told.kind === "diagnosis") return diagnosisSection(told, story);
			return section(told.title, null, accountText(told));
		}),
		hasSeries &&
			series.time.length > 0 &&
			section("Meanwhile", null, smallCharts(series, PANELS[story.subject.kind])),
		hasSeries && eventSection(series),
		!bundle &&
			note("To hand this on: ", el("code.command", `memfloor report --incident ${incident.id} -o leak.html`)),
	];
	await show(incident.name, parts, { own, series: hasSeries ? series : undefined });
}
