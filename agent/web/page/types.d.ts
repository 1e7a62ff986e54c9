// The API's answers, for the type checker. docs/api.md describes them.

interface Subject {
	kind: string;
	pid?: number | string | null;
	start_ticks?: number | string | null;
	name?: string | null;
	program?: string | null;
}

interface Track {
	unit: string;
	per_second: boolean;
	min: (number | null)[];
	mean: (number | null)[];
	max: (number | null)[];
}

interface RecordedEvent {
	time: number;
	kind: string;
	pid: number | null;
	name: string | null;
	title: string;
	detail: string | null;
	summary: string | null;
	incident: number | null;
}

interface Series {
	subject: Subject;
	process: {
		pid: number;
		start_ticks: number;
		name: string;
		started: number;
		service: string | null;
		cgroup: string | null;
		user: string | null;
		executable: string | null;
	} | null;
	device: { type: string | null; label: string | null } | null;
	begin: number | null;
	end: number | null;
	last_seen: number | null;
	step_seconds: number;
	thinned: boolean;
	resolution_seconds: number | null;
	time: number[];
	gaps: number[];
	fields: Record<string, Track | null | undefined>;
	available: Record<string, string>;
	events: RecordedEvent[];
	events_cut: boolean;
}

interface Frame {
	name: string;
	place: string;
	path: string | null;
	own: boolean;
}

interface Stack {
	summary: string;
	name: string;
	rate_bytes_per_hour: number | null;
	frames: Frame[];
}

interface AccountLine {
	kind: "text" | "detail" | "frame" | "caller" | "command";
	text: string;
	command: string | null;
	incident: number | null;
}

interface Section {
	kind: "oom_kill" | "evidence" | "diagnosis" | "next";
	title: string;
	lines: AccountLine[];
}

interface Incident {
	id: number;
	kind: string;
	pid: number | null;
	pids: number[];
	start_ticks: number | null;
	name: string;
	service: string | null;
	cgroup: string | null;
	state: string;
	severity: string;
	signal: string;
	unit: string;
	onset: number;
	lives: number | null;
	seconds_to_limit: number | null;
	confirmed: number | null;
	updated: number;
	closed: number | null;
	outcome: string | null;
	diagnosis: { summary: string; time: number | null } | null;
	restart?: { order: number; leaks: number } | null;
	follow_up?: { result: string; pid: number | null } | null;
	silenced_until?: number | null;
	post_mortem?: { time: number; summary: string } | null;
	words: Record<"state" | "signal" | "duration", string> &
		Record<"outcome" | "rate" | "rate_range" | "floor" | "onset_floor" | "time_left" | "time_left_range", string | null>;
	lines: {
		fitted: [number, number][] | null;
		forecast: Record<"level" | "low" | "likely" | "high", number> | null;
		ceiling: number | null;
	};
}

interface IncidentList {
	incidents: Incident[];
	total: number;
	leaking: number;
	suspect: number;
	error: string | null;
}

interface Story {
	incident: Incident;
	sections: Section[];
	stacks: Stack[];
	floors: [number, number][];
	subject: Subject;
	field: string;
	begin: number;
	end: number | null;
}

interface SubjectQuery {
	kind: string;
	order: string;
	match?: string;
	service?: string;
	offset?: number;
	limit?: number;
}

interface Ranked {
	subject: Subject;
	name: string;
	service: string | null;
	type: string | null;
	label: string | null;
	amount: number;
	new: boolean;
	last_seen: number | null;
	seconds: number;
	growth_bytes: number | null;
	peak_bytes: number | null;
	processes: number | null;
	values: Record<string, number | undefined>;
	words: Record<"size" | "growth" | "limit", string | null>;
}

interface SubjectList {
	time: number | null;
	since: number | null;
	total: number;
	thinned: boolean;
	resolution_seconds: number | null;
	subjects: Ranked[];
	leaders: Record<string, Ranked | undefined>;
}

interface MemoryTree {
	time: number | null;
	since: number | null;
	total_bytes: number | null;
	available_bytes: number | null;
	swap_used_bytes: number | null;
	parts: {
		part: string;
		parent: string | null;
		name: string;
		bytes: number;
		change_bytes: number | null;
		pid: number | null;
	}[];
}

interface Recording {
	hostname: string | null;
	utc_offset_seconds: number;
	begin: number | null;
	end: number | null;
}

interface Status {
	time: number;
	age_seconds: number;
	interval_seconds: number;
	stalled: boolean;
	reload_error: string | null;
	store: { error: string | null; lost_samples: number };
	processes: { judged: number };
	blind_spots: string[];
	leaks: Incident[];
}

/** What a report holds. */
interface Bundle {
	made: number;
	incident: number | null;
	recording: Recording;
	blind_spots: string[] | null;
	incidents: IncidentList;
	stories: (Story & { series: Series })[];
	series: Series[];
	memory: MemoryTree;
	subjects: Record<string, Record<string, SubjectList | undefined> | undefined>;
}

/** A tile of a treemap: from treemap.c, or made of the host's memory tree. */
interface Part {
	name: string;
	role: "process" | "kind" | "holder" | "lost" | "free" | "type" | "rest" | "service" | "cache";
	/** Only the process's may be unknown. */
	bytes: number | null;
	count: number | null;
	change?: number | null;
	history?: Place;
	parts: Part[];
}

interface HeapBundle {
	headline: string;
	notes: AccountLine[];
	root: Part;
	types: { type: string | null; count: number | null; bytes: number | null }[];
}

interface Box {
	x0: number;
	y0: number;
	x1: number;
	y1: number;
}

/** What the treemap uses of d3-hierarchy. It sets the box of each child. */
declare const d3: {
	treemapSquarify(
		parent: { value: number; children: (Box & { value: number })[] },
		x0: number,
		y0: number,
		x1: number,
		y1: number,
	): void;
};

// From units.js.in.
declare const SIZES: { names: string[]; step: number; nextUnitFrom: number; wholeFrom: number };
declare const DURATIONS: [name: string, seconds: number][];
