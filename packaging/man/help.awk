# `.\" include PART PROGRAM` sets what a built program's --help prints. PART is `help` for that of the program,
# or `commands` for that of each of its commands.

function set_option(line,    gap, names, count, words, i, word, comma, tag) {
	sub(/^ +/, "", line)
	gap = index(line, "  ")
	names = gap ? substr(line, 1, gap - 1) : line
	count = split(names, words, " ")
	for (i = 1; i <= count; i++) {
		word = words[i]
		comma = sub(/,$/, "", word) ? "," : ""
		tag = tag (i > 1 ? " " : "") (word ~ /^-/ ? "\\fB" : "\\fI") escape(word) "\\fR" comma
	}
	print ".TP\n" tag
	if (gap)
		set_words(substr(line, gap))
}

function set_words(line) {
	sub(/^ +/, "", line)
	print escape(line)
}

# A help is paragraphs, options, and indented blocks under a title, such as the examples.
function set_help(command,    line, state, wanted, lines) {
	while ((command | getline line) > 0) {
		lines++
		if (line == "" || line ~ /^Usage: /)
			wanted = "break"
		else if (line ~ /^(  |      )-/)
			wanted = "option"
		else if (line ~ /^ /)
			wanted = state == "option" ? "option" : "block"
		else
			wanted = "text"
		if (state == "block" && wanted != "block")
			print ".EE\n.RE"
		if (wanted == "block" && state != "block")
			print ".RS 2\n.EX"
		if (wanted == "text" && state != "text" && lines > 1)
			print ".PP"
		state = wanted
		if (sub(/^Usage: /, "", line))
			print "\\fB" escape(line) "\\fR"
		else if (state == "block")
			print escape(substr(line, 3))
		else if (line ~ /^(  |      )-/)
			set_option(line)
		else if (line != "")
			set_words(line)
	}
	if (state == "block")
		print ".EE\n.RE"
	if (close(command) || !lines)
		fail(command " failed")
}

function set_commands(program,    command, line, words, count, names, summaries, i) {
	command = program " --help"
	while ((command | getline line) > 0)
		if (line ~ /^  [a-z]/ && split(line, words, " ")) {
			names[++count] = words[1]
			sub(/^ +[^ ]+ +/, "", line)
			summaries[count] = line
		}
	if (close(command) || !count)
		fail(command " failed")
	for (i = 1; i <= count; i++) {
		print ".SS " escape(names[i] ": " tolower(substr(summaries[i], 1, 1)) substr(summaries[i], 2))
		set_help(program " " names[i] " --help")
	}
}

function include(arguments,    words) {
	split(arguments, words, " ")
	if (words[1] == "commands")
		set_commands("./" words[2])
	else
		set_help("./" words[2] " --help")
}
