// The history of the host, a process, a service, a cgroup or a device.

/** @param {Incident} incident @param {Series} series */
function concerns(incident, { subject, process }) {
	if (subject.kind === "process")
		return incident.pid === process?.pid
			? incident.start_ticks === process?.start_ticks
			: incident.pids.includes(process?.pid ?? 0) && incident.service === process?.service;
	if (subject.kind === "service") return incident.service === subject.name;
	if (subject.kind !== "cgroup") return subject.kind === "host";
	return incident.cgroup !== null && (subject.name === "/" || `${incident.cgroup}/`.startsWith(`${subject.name}/`));
}

/** @param {Series} series */
function subjectLabels({ subject, process, device, last_seen: lastSeen }) {
	const gone = lastSeen !== null && el("b", `${goneWord(subject.kind)}, last seen ${formatRecentTime(lastSeen)}`);
	if (!process)
		return el(
			"p.labels",
			subject.kind === "cgroup" && el("span", "A cgroup, with all that is below it"),
			[DEVICE_TITLES[subject.kind]?.[0], device?.type, device?.label].map(
				(words) => !!words && words !== subject.kind && el("span", words),
			),
			gone,
		);
	const isService = subject.kind === "service";
	/** @param {string} kind @param {string|null} name */
	const within = (kind, name) => !!name && name !== "/" && el("span", `${kind} `, subjectLink({ kind, name }, name));
	return el(
		"p.labels",
		isService && el("span", "All processes of the service, added up"),
		isService && !bundle && link(placeOf("list", { service: subject.name, order: "size" }), "List them"),
		!isService && el("span", `pid ${process.pid}`),
		!isService && el("span", `started ${formatRecentTime(process.started)}`),
		gone,
		!isService && within("service", process.service),
		within("cgroup", process.cgroup),
		process.user !== null && el("span", `user ${process.user}`),
		process.executable !== null && el("span", process.executable),
	);
}

/**
 * Any recorded field can be charted.
 * @param {Series} series
 * @param {Series|null} chosen
 */
function fieldSection(series, chosen) {
	const { field = "" } = here().parameters;
	const picker = document.createElement("select");
	picker.append(
		new Option("Choose one", ""),
		...Object.keys(series.available)
			.sort()
			.map((id) => new Option(id, id, false, id === field)),
	);
	picker.setAttribute("aria-label", "Field");
	picker.onchange = () => go(hereWith({ field: picker.value }));
	const track = chosen?.fields[field];
	/** @type {Panel} */
	const panel = {
		title: series.available[field] + (track?.per_second ? ", a second" : ""),
		unit: track?.unit === "bytes" && track.per_second ? "rate" : (track?.unit ?? ""),
		lines: [[field, field, "blue"]],
	};
	return section("Another field", picker, chosen && panelChart(chosen, panel, 200));
}

/**
 * That of the cgroup that a process or a service is in, as its history ends.
 * @param {Series} series
 */
async function cgroupLimit({ process, end }) {
	if (bundle || !process?.cgroup || !end) return null;
	const cgroup = await getSeries(
		{ kind: "cgroup", name: process.cgroup },
		{ begin: String(end), end: String(end) },
		"limit_bytes",
	);
	return cgroup.fields.limit_bytes?.max[0] ?? null;
}

/** @type {View} */
async function subjectView(show) {
	const {
		view: kind,
		parameters: { pid, start_ticks, name, program, field },
	} = here();
	const subject = { kind, pid, start_ticks, name, program };
	const span = chosenSpan();
	const [series, list, chosen, devices] = await Promise.all([
		getSeries(subject, span),
		getIncidents(),
		field ? getSeries(subject, span, field) : null,
		kind === "host" ? getDevices(span) : null,
	]);
	// The list may have been cut, but the status has all that are open.
	const isCut = list.total > list.incidents.length;
	const known =
		isCut && latestStatus
			? [...latestStatus.leaks, ...list.incidents.filter((incident) => incident.closed)]
			: list.incidents;
	const incidents = known.filter((incident) => concerns(incident, series));
	const open = incidents.filter((incident) => !incident.closed);
	const own =
		kind === "process"
			? incidents.find(
					(incident) =>
						!incident.lives && incident.unit === "bytes" && (!incident.closed || incident.confirmed),
				)
			: open.find((incident) => kind === "cgroup" && incident.kind === kind && incident.cgroup === name);
	const [story, limit] = await Promise.all([own && getStory(String(own.id)).catch(() => null), cgroupLimit(series)]);
	const title = name ?? series.process?.name ?? (pid ? `Process ${pid}` : "The host");
	const unlisted = incidents.slice(Math.min(open.length, MOST_CARDS));
	const [main, ...others] = PANELS[kind];
	const mainChart = () =>
		DEVICE_TITLES[kind] ? panelChart(series, main, MAIN_HEIGHT, true) : subjectChart(series, main, open, limit);
	const parts = [
		el("h1", title),
		subjectLabels(series),
		el("div.cards", open.slice(0, MOST_CARDS).map(incidentCard)),
		section(
			"History",
			null,
			series.time.length
				? [
						story ? incidentChart(series, story) : mainChart(),
						chartHint(series),
						smallCharts(series, story ? PANELS[kind] : others),
					]
				: nothingRecorded(latestRecording),
		),
		devices && section("Devices", null, deviceTables(devices, Object.keys(DEVICE_TITLES))),
		unlisted.length > 0 && section("Other incidents", null, incidentTable(unlisted)),
		isCut &&
			list.total > known.length &&
			note(
				`${list.total - known.length} earlier incidents of the host are left out. They are listed by `,
				el("code", "memfloor leaks --all"),
				".",
			),
		!bundle && series.time.length > 0 && fieldSection(series, chosen),
		eventSection(series),
	];
	await show(title, parts, { series });
}
