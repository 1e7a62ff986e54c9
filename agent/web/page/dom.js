// Building elements. A string always becomes a text node: nothing on this page is parsed as HTML.

/** @typedef {Node|string|null|undefined|false} Child */
/** @typedef {[label: string, place: () => Place, isCurrent: boolean]} Choice */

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

/**
 * @param {Place|(() => Place)} place a function is asked again at a click, for what has been typed meanwhile
 * @param {...Child} children
 */
function link(place, ...children) {
	const anchor = el("a", ...children);
	const aim = () => anchor.setAttribute("href", placeHash(typeof place === "function" ? place() : place));
	aim();
	anchor.addEventListener("click", aim);
	return anchor;
}

/** @param {string} label @param {() => void} onclick */
function button(label, onclick) {
	return Object.assign(el("button", label), { type: "button", onclick });
}

/** @param {string} text as it was typed or pasted */
function tidied(text) {
	return text.replace(/[\s\u200b]+/g, " ").trim();
}

/**
 * Links of which one is in force.
 * @param {Choice[]} options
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

/** @param {Error} error */
function failure(error) {
	return el("p.failure", `This cannot be shown: ${error.message}.`);
}

/** @param {...Child} children */
function note(...children) {
	return el("p.note", ...children);
}

/**
 * @param {string[]} columns each a title, then the classes of its cells, as in "Size.number"
 * @param {Child[][]} rows
 * @param {string} [kind] "table.stacked" has too many columns for a phone, where each row becomes a paragraph
 */
function table(columns, rows, kind = "table") {
	const titles = columns.map((column) => column.split(".")[0]);
	/** @param {string} tag @param {Child[]} cells */
	const row = (tag, cells) =>
		el(
			"tr",
			cells.map((content, i) => {
				const cell = el(columns[i].replace(/^[^.]*/, tag), content);
				cell.dataset.title = titles[i];
				return cell;
			}),
		);
	return el(
		kind,
		el("thead", row("th", titles)),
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
