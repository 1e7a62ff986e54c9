// Building elements. A string always becomes a text node: nothing on this page is parsed as HTML.

/** @typedef {Node|string|null|undefined|false} Child */

/**
 * @param {string} kind a tag with its classes, as in "p.note"
 * @param {...(Child|Child[])} children
 * @returns {HTMLElement}
 */
function el(kind, ...children) {
	const [tag, ...classes] = kind.split(".");
	const element = document.createElement(tag);
	element.classList.add(...classes);
	fill(element, ...children);
	return element;
}

/** @param {Element} element @param {...(Child|Child[])} children */
function fill(element, ...children) {
	element.replaceChildren(
		...children.flat().flatMap((child) => {
			if (!child) return [];
			return typeof child === "string" ? printable(child) : child;
		}),
	);
}

/**
 * Control characters would vanish, and those that set the direction of writing could disguise a name.
 * @param {string} text
 */
function printable(text) {
	return text.replace(/[\p{Cc}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu, (character) => {
		const hex = character.charCodeAt(0).toString(16).padStart(2, "0");
		return hex.length > 2 ? `\\u${hex.padStart(4, "0")}` : `\\x${hex}`;
	});
}

/** @param {string} id */
function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Place} place @param {...Child} children */
function link(place, ...children) {
	return Object.assign(el("a", ...children), { href: placeHash(place) });
}

/** @param {string} label @param {() => void} onclick */
function button(label, onclick) {
	return Object.assign(el("button", label), { type: "button", onclick });
}

/** @param {string} label @param {string} placeholder @param {string} value @param {(text: string) => void} take */
function entryBox(label, placeholder, value, take) {
	const box = Object.assign(document.createElement("input"), {
		type: "search",
		placeholder,
		value,
		ariaLabel: label,
	});
	box.onchange = () => take(box.value);
	return box;
}

/**
 * Links of which one is in force.
 * @param {[string, Place, boolean][]} options each with its label, and whether it is the current one
 */
function choices(options) {
	return el(
		"nav.choices",
		options.map(([label, place, isCurrent]) => {
			const choice = link(place, label);
			choice.setAttribute("aria-current", String(isCurrent));
			return choice;
		}),
	);
}

/** @param {string} title @param {Child|Child[]} tools @param {...(Child|Child[])} children */
function section(title, tools, ...children) {
	return el("section", el("div.heading", el("h2", title), tools), ...children);
}

/** @param {...Child} children */
function note(...children) {
	return el("p.note", ...children);
}

/**
 * @param {string[]} columns each a title, then the classes of its cells, as in "Size.number"
 * @param {Child[][]} rows
 */
function table(columns, rows) {
	/** @param {string} tag @param {Child[]} cells */
	const row = (tag, cells) =>
		el(
			"tr",
			cells.map((cell, i) => el(columns[i].replace(/^[^.]*/, tag), cell)),
		);
	return el(
		"table",
		el(
			"thead",
			row(
				"th",
				columns.map((column) => column.split(".")[0]),
			),
		),
		el(
			"tbody",
			rows.map((cells) => row("td", cells)),
		),
	);
}

/** @param {[string, Child, Child?][]} items each with its label, its value and a remark */
function figures(items) {
	return el(
		"dl.figures",
		items.map(([label, value, remark]) =>
			el("div", el("dt", label), el("dd", value), remark && el("dd.remark", remark)),
		),
	);
}
