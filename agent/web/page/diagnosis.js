// What the sampler and the inspection found, and what to do next.

/** @param {Finding} finding */
function stackList(finding) {
	return el("ol.stack", finding.stack.map((frame, i) =>
		el(i === finding.own_frame ? "li.culprit" : "li", el("code", frameName(frame)), el("small", frameSource(frame)))));
}

/** @param {Finding} finding */
function findingWords(finding) {
	const holder = finding.retained_by ? `They are retained by ${finding.retained_by}.` : "They are still reachable.";
	const reach = finding.reachability === "lost" ? "Nothing points to them." : holder;
	return `${finding.summary}. ${finding.reachability ? reach : ""}`;
}

/** @param {Finding} finding */
function furtherFinding(finding) {
	const words = `Also: ${findingWords(finding)}`;
	return finding.stack.length ? el("details", el("summary", words), stackList(finding)) : el("p", words);
}

/** @param {Diagnosis} diagnosis */
function samplingNotes({ mode, time, duration_seconds: seconds, cost, missing = [] }) {
	const how = mode === "passive" ? "Read without probes" : "Sampled";
	const price = cost?.share ? `, at a cost of ${(100 * cost.share).toFixed(1)}% CPU` : "";
	return [!!time && note(`${how} for ${formatDuration(seconds ?? 0)} until ${formatRecentTime(time)}${price}.`),
		...missing.map(({ route, reason }) => note(`No ${route}: ${reason}.`))];
}

/** @param {Incident} incident @returns {[string, string]|null} a purpose and a command */
function nextStep({ kind, closed, signal, pid, diagnosis }) {
	if (kind !== "process" || closed)
		return null;
	if (diagnosis)
		return diagnosis.next_command ? ["For the call stack, run", diagnosis.next_command] : null;
	/** @type {Record<string, [string, string]|undefined>} */
	const steps = {
		fds: ["To see what is open, run", `ls -l /proc/${pid}/fd`],
		heap: ["To see what fills the heap (it forces a collection), run", `jcmd ${pid} GC.class_histogram`],
		metaspace: ["To see what loads the classes, run", `jcmd ${pid} VM.classloader_stats`],
	};
	return steps[signal] ?? ["To name the code, run", `sudo memfloor sample ${pid}`];
}

/** @param {Incident} incident */
function inspectionTable(incident) {
	const { growing, seconds } = incident.inspection ?? { growing: [], seconds: 0 };
	const format = incident.signal === "fds" ? formatNumber : formatBytes;
	return growing.length > 0 && table(["What grows", "Size.number", `In ${formatDuration(seconds)}.number`],
		growing.map((part) => [part.name, format(part.bytes), `+${format(part.growth_bytes)}`]));
}

/** @param {Incident} incident */
function whyUndiagnosed(incident) {
	if (incident.diagnosis_error)
		return `It could not be diagnosed: ${incident.diagnosis_error}.`;
	if (incident.kind !== "process")
		return "No one process owns this growth, so there is no code to name.";
	if (incident.closed)
		return "The incident was closed without a diagnosis.";
	return incident.confirmed ? "The code has not been named." : "A suspect is sampled only once the leak is confirmed.";
}

/** @param {Incident} incident */
function diagnosisSection(incident) {
	const { diagnosis } = incident;
	const [first, ...others] = diagnosis?.findings ?? [];
	const step = nextStep(incident);
	const found = first ? findingWords(first) : `${diagnosis?.summary}.`;
	return section("Diagnosis", null,
		diagnosis ? el("p.finding", found) : el("p", whyUndiagnosed(incident)),
		[first, ...others].some((finding) => finding?.stack.length) && el("div.code",
			first.stack.length > 0 && el("figure", el("figcaption", "Call stack, innermost first"), stackList(first)),
			el("figure", el("figcaption", "Flame graph of the growth"), flameGraph([first, ...others]))),
		others.map(furtherFinding),
		step && el("p", `${step[0]} `, el("code.command", step[1])),
		inspectionTable(incident),
		diagnosis && samplingNotes(diagnosis));
}
