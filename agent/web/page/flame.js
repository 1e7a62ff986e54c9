// The call stacks of a diagnosis as a flame graph: callers above, and as wide as the growth beneath them.

/** @typedef {{name: string, frame?: Frame, rate: number, isCulprit: boolean, children: Flame[]}} Flame */

/** @param {string|null} path */
function baseName(path) {
	return (path ?? "?").replace(/.*\//s, "");
}

/** @param {Frame} frame */
function frameName(frame) {
	return frame.function ?? `${baseName(frame.module)}+${frame.offset ?? "?"}`;
}

/** @param {Frame} frame */
function frameSource(frame) {
	return frame.file && frame.line ? `${baseName(frame.file)}:${frame.line}` : baseName(frame.module);
}

/** @param {Frame} frame */
function framePath(frame) {
	return frame.file && frame.line ? `${frame.file}:${frame.line}` : frame.module;
}

/**
 * What stands for a finding that has no stack.
 * @param {Finding} finding
 */
function findingName({ type, block_bytes: size, summary }) {
	return type ?? (size ? `blocks of ${size} bytes` : summary);
}

/** @param {Finding[]} findings */
function flameTree(findings) {
	/** @type {Flame} */
	const root = { name: "all growth", rate: 0, isCulprit: false, children: [] };
	for (const finding of findings) {
		const rate = Math.max(1, finding.rate_bytes_per_hour ?? 0);
		const stack = finding.stack ?? [];
		let node = root;
		root.rate += rate;
		for (const frame of stack.length ? [...stack].reverse() : [undefined]) {
			const name = frame ? frameName(frame) : findingName(finding);
			if (!node.children.some((child) => child.name === name))
				node.children.push({ name, frame, rate: 0, isCulprit: false, children: [] });
			node = node.children.filter((child) => child.name === name)[0];
			node.rate += rate;
			node.isCulprit = node.isCulprit || (!!frame && frame === stack[finding.own_frame ?? 0]);
		}
	}
	return root;
}

/**
 * A click widens a frame to the whole graph, and a click on one of its callers goes back.
 * @param {Finding[]} findings
 */
function flameGraph(findings) {
	const root = flameTree(findings);
	const graph = el("div.flame");
	/** @param {Flame[]} path from the root @param {Flame[]} focus likewise @returns {HTMLElement} */
	function draw(path, focus) {
		const node = path[path.length - 1];
		const rate = `${formatBytes(node.rate)}/h`;
		const bar = button(node.name, () => fill(graph, draw([root], path)));
		bar.append(el("small", node.frame ? frameSource(node.frame) : rate));
		bar.title = printable(
			`${node.name} ${(node.frame && framePath(node.frame)) ?? ""}: ${rate}, ${Math.round((100 * node.rate) / root.rate)}%`,
		);
		bar.classList.toggle("culprit", node.isCulprit);
		const isAboveFocus = path.length < focus.length;
		const children = (isAboveFocus ? [focus[path.length]] : node.children).map((child) => {
			const branch = draw([...path, child], focus);
			branch.style.width = isAboveFocus ? "100%" : `${(100 * child.rate) / node.rate}%`;
			return branch;
		});
		return el("div", bar, el("div.callees", children));
	}
	fill(graph, draw([root], []));
	return graph;
}
