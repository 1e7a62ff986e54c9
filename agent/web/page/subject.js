// The history of the host, a process, a service or a cgroup.

/** @param {Incident} incident @param {Series} series */
function concerns(incident, { subject, process }) {
	if (subject.kind === "process")
		return incident.pid === process?.pid && incident.start_ticks === process?.start_ticks;
	if (subject.kind === "host")
		return incident.kind === "host";
	return (subject.kind === "service" ? incident.service : incident.cgroup) === subject.name;
}

/** @param {Series} series @param {Span} span */
function subjectLabels({ subject, process }, span) {
	if (!process)
		return el("p.labels", subject.kind === "service" ? "All processes of the service, added up" : subject.kind);
	const { service, cgroup, user, executable } = process;
	return el("p.labels",
		el("span", `pid ${process.pid}`),
		el("span", `started ${formatRecentTime(process.started)}`),
		service !== null && el("span", "service ", subjectLink({ kind: "service", name: service }, service, span)),
		cgroup !== null && el("span", "cgroup ", subjectLink({ kind: "cgroup", name: cgroup }, cgroup, span)),
		user !== null && el("span", `user ${user}`),
		executable !== null && el("span", executable));
}

/**
 * Any recorded field can be charted.
 * @param {Series} series
 * @param {Series|null} chosen
 */
function fieldSection(series, chosen) {
	const { field = "" } = here().parameters;
	const picker = document.createElement("select");
	picker.append(new Option("Choose one", ""), ...Object.keys(series.available).sort().map((id) => new Option(id, id, false, id === field)));
	picker.setAttribute("aria-label", "Field");
	picker.onchange = () => go(hereWith({ field: picker.value }));
	const track = chosen?.fields[field];
	/** @type {Panel} */
	const panel = {
		title: series.available[field] + (track?.per_second ? ", a second" : ""),
		unit: track?.unit ?? "",
		lines: [[field, field, "blue"]],
	};
	return section("Another field", picker, chosen && panelChart(chosen, panel, 200));
}

/** @type {View} */
async function subjectView(show) {
	const { view: kind, parameters: { pid, start_ticks, name, program, field } } = here();
	const subject = { kind, pid, start_ticks, name, program };
	const usual = bundle || kind === "process" ? "all" : USUAL_RANGE;
	const span = chosenSpan(usual === "all" ? {} : { begin: usual });
	const [series, list, chosen] = await Promise.all([getSeries(subject, span), getIncidents(), field ? getSeries(subject, span, field) : null]);
	const incidents = list.incidents.filter((incident) => concerns(incident, series));
	const own = incidents.find((incident) => !incident.closed && (kind === "process" || incident.kind === kind || incident.lives));
	const story = own && await getStory(String(own.id));
	const title = series.process?.name ?? name ?? (pid ? `Process ${pid}` : "The host");
	const [main, ...others] = PANELS[kind];
	show(title, [
		el("h1", title),
		subjectLabels(series, span),
		incidents.slice(0, 3).map(incidentCard),
		section("History", rangeChoices(usual), series.time.length ? [
			story ? incidentChart(series, story) : panelChart(series, main, 300, true),
			chartHint(series),
			smallCharts(series, story ? PANELS[kind] : others),
		] : nothingRecorded(latestRecording)),
		!bundle && series.time.length > 0 && fieldSection(series, chosen),
		eventSection(series),
	].flat());
}
