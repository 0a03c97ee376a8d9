package distill

import (
	"regexp"
	"slices"
	"strings"

	"genie/internal/lazy"
)

// nixError is an error's message without the frames that led to it, and without store hashes. It may be empty.
type nixError string

var (
	// A chat's quotation mark comes first in its line. One that is indented marks a builder's log.
	errorLine = lazy.Regexp(`^(?:> ?)*\s*(?:` + "```" + `)?(?:error|Error|ERROR):\s*(.*)$`)
	// The first group tells whether the asker put it in quotes.
	errorInProse = lazy.Regexp("(?i)(^|[\\s`\"“«(])error: +(\\S.*)$")
	frameLine    = lazy.Regexp(`^(…|\.\.\.|while |at |from call site|\d*\s*\||` +
		`\(stack trace|\(use '--show-trace|\(\d+ duplicate)`)
	// A build that fails is followed by one of these for all that needed it.
	consequence = lazy.Regexp(`^(\d+ dependenc\w+ of derivation|build of '.*' failed|some (outputs|builds)` +
		`|Build failed due to failed dependency|Cannot build .*\s+Reason: \d+ dependenc` +
		`|Command '.*' returned non-zero)`)
	storePath = lazy.Regexp(`/nix/store/[0-9a-z]{32}-(?:[0-9a-z]{32}-)?(?:source/)?`)
)

// lastError finds the most specific error in a pasted text: Nix prints the cause after its frames.
func lastError(text string) nixError {
	lines := strings.Split(text, "\n")
	var vague nixError
	for i, line := range slices.Backward(lines) {
		match := errorLine().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		e := message(match[1], lines[i+1:])
		if e != "" && !consequence().MatchString(string(e)) {
			return e
		}
		if e != "" {
			vague = e
		}
	}
	if vague != "" {
		return vague
	}
	return quotedError(lines)
}

// maxErrorLines is enough for the definitions in a conflict, or the two hashes of a mismatch.
const maxErrorLines = 6

// message takes what follows "error:" on its line, and the lines that continue it.
func message(first string, rest []string) nixError {
	var kept []string
	if first != "" && !frameLine().MatchString(first) {
		kept = append(kept, first)
	}
	for _, line := range rest {
		line = strings.TrimPrefix(line, ">")
		text := strings.TrimSpace(line)
		isFrame := frameLine().MatchString(text)
		continues := strings.HasPrefix(line, "  ") || strings.HasPrefix(text, "- ")
		ended := len(kept) > 0 && (text == "" || isFrame || !continues)
		if ended || len(kept) == maxErrorLines || strings.HasPrefix(text, "```") || errorLine().MatchString(line) {
			break
		}
		if text != "" && !isFrame {
			kept = append(kept, text)
		}
	}
	// After frames and a gap comes the asker's own text, if the paste was cut short.
	if len(kept) > 0 && first == "" && !startsWith(rest, kept[0]) {
		return ""
	}
	return cleaned(strings.TrimSuffix(strings.Join(kept, "\n"), "```"))
}

// startsWith reports whether text is the first of the lines that has any.
func startsWith(lines []string, text string) bool {
	i := slices.IndexFunc(lines, func(line string) bool { return strings.Trim(line, "> \t") != "" })
	return strings.HasSuffix(strings.TrimSpace(lines[i]), text)
}

// quotedError finds an error inside a sentence. It ends with its quotes, or else with the sentence.
func quotedError(lines []string) nixError {
	closers := map[string]string{"`": "`", `"`: `"`, "“": "”", "«": "»", "(": ")"}
	for _, line := range slices.Backward(lines) {
		match := errorInProse().FindStringSubmatch(line)
		if match == nil || looksLikeCode(line) && match[1] != "«" {
			continue
		}
		text := strings.TrimPrefix(match[2], "error: ")
		closer, quoted := closers[match[1]]
		if opener := text[:1]; !quoted && (opener == "`" || opener == `"`) {
			text, closer, quoted = strings.TrimPrefix(text[1:], "error: "), opener, true
		}
		if quoted {
			return cleaned(beforeCloser(text, closer))
		}
		return cleaned(sentences(text)[0])
	}
	return ""
}

// moduleQuote is how the module system quotes a name. Its first mark closes nothing.
var moduleQuote = lazy.Regexp("`([^`'\\s]+')")

func beforeCloser(text, closer string) string {
	masked := moduleQuote().ReplaceAllString(text, "'$1") // of the same length
	if end := strings.Index(masked, closer); end >= 0 {
		return text[:end]
	}
	return text
}

func cleaned(text string) nixError {
	return nixError(strings.TrimSpace(storePath().ReplaceAllString(text, "")))
}

// abridgements take out of a headline what differs from one asker to the next.
var abridgements = []struct {
	pattern func() *regexp.Regexp
	with    string
}{
	{lazy.Regexp(`^Failed assertions:\s*- `), ""},
	{lazy.Regexp(`^(Cannot build .*)\.\s+Reason:`), "$1:"},
	{lazy.Regexp(`(?s)\n.*`), ""},
	{lazy.Regexp(`^evaluation aborted with the following error message: '(.*)'$`), "$1"},
	{lazy.Regexp(`,? (at|in) [^\s']+:\d+(:\d+)?:?`), ""},
	{lazy.Regexp(` \(use '--show-trace.*| Definition values:.*`), ""},
	{lazy.Regexp(`^flake '.*' does not provide attribute .*('[^']*')$`), "flake does not provide attribute $1"},
	{lazy.Regexp("^(The option definition \\S+) in `[^']*'"), "$1"},
	{lazy.Regexp(`^(cannot coerce .* to a string|expected .* but found [\w ]+): .*`), "$1"},
	{lazy.Regexp(`/(home|Users)/[^/\s']+`), "~"},
	{lazy.Regexp(`\.drv\b`), ""},
}

// headline is the error in one line, to serve as a title.
func (e nixError) headline() string {
	line := string(e)
	for _, a := range abridgements {
		line = a.pattern().ReplaceAllString(line, a.with)
	}
	// What follows the first sentence is advice.
	if parts := sentences(line); len(line) > titleBytes && len(parts) > 1 {
		line = parts[0]
	}
	return strings.TrimRight(strings.Join(strings.Fields(line), " "), ".:;, ")
}
