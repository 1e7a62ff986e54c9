# Expands a manual page's template. A line `.\" include ARGUMENT...` calls include(), which help.awk or
# markdown.awk defines.

function replace(text, old, new,    done, at) {
	while ((at = index(text, old)) > 0) {
		done = done substr(text, 1, at - 1) new
		text = substr(text, at + length(old))
	}
	return done text
}

# Text that roff prints as it is.
function escape(text) {
	text = replace(text, "\\", "\\e")
	text = replace(text, "-", "\\-")
	text = replace(text, "'", "\\(aq")
	text = replace(text, "~", "\\(ti")
	text = replace(text, "^", "\\(ha")
	return text ~ /^\./ ? "\\&" text : text
}

function fail(message) {
	print FILENAME ":" FNR ": " message >"/dev/stderr"
	exit 1
}

$1 == ".\\\"" && $2 == "include" {
	sub(/^[^ ]+ include /, "")
	include($0)
	next
}

{ print }
