// The agent's account of an incident, in the terminal's words, and the stacks behind it.

/**
 * An indented line is a frame or a row, and a line may end in a command.
 * @param {string} line
 */
function accountLine(line) {
	if (line.startsWith(" ")) return el("p.row", el("code", line.replace(/^ {1,2}/, "")));
	const [, words, command] = line.match(/^((?:To|For) [^:]*: )(.*)$/) ?? [];
	const id = Number(command?.match(/^memfloor show (\d+)$/)?.[1]);
	if (id) return el("p", words, link(incidentPlace(id), `incident ${id}`));
	return command ? el("p", words, el("code.command", command)) : el("p", line);
}

/** @param {string[]} lines */
function accountText(lines) {
	return el("div.account", lines.map(accountLine));
}

/** @param {Finding[]} findings */
function wholeStacks(findings) {
	return el(
		"details",
		el("summary", "Whole stacks, innermost first"),
		findings.map(({ summary, stack, own_frame }) =>
			el(
				"figure",
				el("figcaption", summary),
				el(
					"ol.stack",
					(stack ?? []).map((frame, i) =>
						el(
							i === own_frame ? "li.culprit" : "li",
							el("code", frameName(frame)),
							el("small", framePath(frame)),
						),
					),
				),
			),
		),
	);
}

/** @param {string[]} lines @param {Finding[]} findings */
function diagnosisSection(lines, findings) {
	const hasStacks = findings.some((finding) => finding.stack?.length);
	return section(
		"Diagnosis",
		null,
		el(
			"div.code",
			accountText(lines),
			(hasStacks || findings.length > 1) &&
				el("figure", el("figcaption", "Flame graph: the wider, the faster it grows"), flameGraph(findings)),
		),
		hasStacks && wholeStacks(findings),
	);
}
