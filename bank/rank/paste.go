package rank

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"genie/internal/lazy"
)

// A paste is read line by line, since its question or its error may be one line of a thousand.

var (
	// noise differs between two people who have the same problem.
	noise = lazy.Regexp(`/nix/store/[0-9a-z]{20,}-(?:source\b)?|sha\d+[-:][\w+/=]{20,}|\b[0-9a-f]{12,}\b|` +
		`\b[0-9a-z]{32,}\b|\.nix:\d+(?::\d+)?`)
	// routine is a line that Nix prints around any error.
	routine = lazy.Regexp(`^[\s>]*(?:(?:…|\.\.\.) (?:while|from|in the) |at [/«<]|whose name attribute is |` +
		`\(stack trace truncated|\(\d+ duplicate frames|[\s|^]*$|Running phase: |building '/nix/|copying path '|` +
		`building the system configuration|last \d+ log lines|For full logs, run|error: \d+ dependencies of|` +
		`warning: Git tree .* is dirty|error:\s*$)`)
	// excerpt is a numbered line of code in a trace.
	excerpt     = lazy.Regexp(`^\s*\d+\|`)
	ownWords    = lazy.Regexp(`(?i)(?:^|\s)(?:i|i['’]m|my|how|why|anyone|help)\s|\w\?+(?:\s|$)`)
	complaint   = lazy.Regexp(`(?i)\b(?:error|fatal|failed|cannot|denied)\b`)
	sentenceEnd = lazy.Regexp(`[.?!]\s`)
)

const (
	// fewRoutine lines with no error beside them were pasted for their own sake.
	fewRoutine = 3
	// maxPieceWords is about a long sentence.
	maxPieceWords = 24
	// maxPieces are scored, of a paste that has more.
	maxPieces = 48
)

// piece is a line of a question, or a sentence of a long line. Its words have the asker's letter case.
type piece struct {
	words []string
	voice voice
}

// voice is who speaks in a piece. The first is the likeliest to say what the matter is.
type voice int

const (
	asker   voice = iota // in their own words
	failure              // a program, of an error
	chatter              // a program, of anything else
	voices
)

func voiceOf(line string) voice {
	switch {
	case ownWords().MatchString(line):
		return asker
	case complaint().MatchString(line):
		return failure
	}
	return chatter
}

// pieces leaves out what a trace always says, unless that may be what is asked about.
func pieces(text string) []piece {
	var all, telling []string
	for line := range strings.Lines(strings.ToValidUTF8(text, " ")) {
		line = strings.TrimSpace(ansi.Strip(line)) // by line, so that an escape with no end takes only the one
		if line == "" {
			continue
		}
		all = append(all, line)
		if !isRoutine(line) {
			telling = append(telling, line)
		}
	}
	few := len(all)-len(telling) <= fewRoutine
	if len(telling) == 0 || (few && !slices.ContainsFunc(telling, isError)) {
		telling = all
	}
	var found []piece
	for _, line := range telling {
		found = append(found, piecesOf(noise().ReplaceAllString(line, " "))...)
	}
	return found
}

func isRoutine(line string) bool {
	return excerpt().MatchString(line) || (routine().MatchString(line) && voiceOf(line) != asker)
}

func isError(line string) bool { return voiceOf(line) == failure }

func piecesOf(line string) (found []piece) {
	sentences := []string{line}
	if len(split(line)) > maxPieceWords {
		sentences = strings.Split(sentenceEnd().ReplaceAllString(line, "$0\n"), "\n")
	}
	for _, sentence := range sentences {
		v := voiceOf(sentence)
		for words := range slices.Chunk(split(sentence), maxPieceWords) {
			found = append(found, piece{words: words, voice: v})
		}
	}
	return found
}

// telling lists the words that are no filler.
func telling(all []piece) (words []phrase) {
	for _, p := range all {
		for _, written := range p.words {
			if text := strings.ToLower(written); !known().filler[text] {
				words = append(words, phrase(text))
			}
		}
	}
	return words
}

func repeats(all []piece) map[phrase]int {
	counts := map[phrase]int{}
	for _, text := range telling(all) {
		counts[text]++
	}
	return counts
}

// mostTelling keeps, in their order, the pieces with most words that the bank has and the others lack.
func (x Index) mostTelling(ctx context.Context, all []piece, repeats map[phrase]int) ([]piece, error) {
	if len(all) <= maxPieces {
		return all, nil
	}
	present, err := x.present(ctx, telling(all))
	if err != nil {
		return nil, err
	}
	worth := make([]float64, len(all))
	order := make([]int, len(all))
	for i, p := range all {
		order[i] = i
		for _, text := range telling(all[i : i+1]) {
			if present[text] {
				worth[i] += 1 / float64(repeats[text])
			}
		}
		worth[i] *= float64(voices - p.voice)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(worth[b], worth[a]) })
	var kept []piece
	for _, i := range slices.Sorted(slices.Values(order[:maxPieces])) {
		if worth[i] > 0 {
			kept = append(kept, all[i])
		}
	}
	return kept, nil
}
