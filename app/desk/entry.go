package desk

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/rogpeppe/go-internal/diff"

	"genie/bank"
	"genie/internal/printable"
	"genie/review"
	"genie/review/admit"
)

// heading names an entry.
func (p page) heading(e review.Entry) []string {
	name := p.line(bold, printable.Start(e.DocumentID, review.MaxIDBytes))
	thread := "thread  " + cmp.Or(e.Thread, "none")
	queued := humanize.Time(e.QueuedAt)
	var proof []string
	if e.Origin.Proof != "" {
		proof = p.line(proofStyles[ProofOf(e)], proofWords[ProofOf(e)])
	}
	if !p.walking {
		return slices.Concat(
			name, p.line(plain, "id      "+e.ID), p.line(plain, thread), p.line(plain, "queued  "+queued), proof)
	}
	// The id is in the top rule. Each line saved here lets more entries fit on one screen.
	top := slices.Concat(name, proof)
	if joined := strings.Join(top, " · "); len(top) == 2 && ansi.StringWidth(joined) <= p.width {
		top = []string{joined}
	}
	return slices.Concat(top, p.line(plain, thread+", queued "+queued))
}

var proofStyles = map[review.Proof]ansi.Style{review.Proved: added, review.Failing: notice}

// essentials is all that must have been on the screen before an entry can be approved.
func (p page) essentials(s Sheet) []string {
	doubts := p.doubts(s.Case)
	lines := slices.Concat(p.warnings(s), doubts)
	if !p.walking || len(doubts) > 0 {
		lines = append(lines, "")
	}
	lines = append(lines, p.block(plain, margin, s.Text)...)
	if s.Replaces != nil {
		lines = slices.Concat(lines, blank, p.difference(s.Case))
	}
	return lines
}

// warnings come before the text, since they may spare the owner reading it.
func (p page) warnings(s Sheet) (lines []string) {
	warn := func(text string) { lines = append(lines, p.line(notice, text)...) }
	if len(s.Refusals) > 0 {
		warn("It cannot be approved as it is. It is " + s.Refusals.Error())
	}
	if s.Malformed != "" {
		warn("It cannot be approved as it is: " + s.Malformed)
	}
	if s.Caveat != "" {
		warn(s.Caveat)
	}
	lines = append(lines, p.revocations(s.Revocations)...)
	for _, documentID := range s.NearDuplicates {
		warn("Near duplicate of " + documentID + ", which is in the bank")
	}
	var twins, rivals []copyOf
	for _, other := range s.Copies {
		if other.NearDuplicate {
			twins = append(twins, other)
		} else {
			rivals = append(rivals, other)
		}
	}
	if len(twins) > 0 {
		warn(english.Plural(len(twins), "near duplicate waits: ", "near duplicates wait: ") + p.names(twins))
	}
	if len(rivals) > 0 {
		warn("Also waiting for this document id: " + p.names(rivals))
	}
	return lines
}

// maxListed bounds each list beside an entry.
const maxListed = 5

func (p page) names(copies []copyOf) string {
	var names []string
	for _, other := range copies[:min(len(copies), maxListed)] {
		names = append(names, p.name(other))
	}
	if len(copies) > maxListed {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

func (p page) name(other copyOf) string {
	if p.walking {
		return fmt.Sprintf("#%d", other.number)
	}
	return ShortID(other.ID)
}

func (p page) revocations(all []bank.Record) (lines []string) {
	for _, r := range all[max(len(all)-maxListed, 0):] {
		lines = append(lines, p.line(notice, revocationText(r))...)
	}
	return lines
}

// doubts quotes each line that the checks let pass with a doubt.
func (p page) doubts(c admit.Case) (lines []string) {
	const quotedCharacters = 300
	for _, doubt := range c.Doubts {
		where := fmt.Sprintf("Look at line %d of %s, which the checks doubt (%s):", doubt.Line, doubt.Field, doubt.Rule)
		lines = append(lines, p.line(notice, where)...)
		if field := strings.Split(fieldText(c.Proposal, doubt.Field), "\n"); doubt.Line <= len(field) {
			quoted := printable.Start(strings.TrimSpace(field[doubt.Line-1]), quotedCharacters)
			lines = append(lines, p.block(plain, margin, quoted)...)
		}
	}
	return lines
}

// fieldText finds a field by the name that the checks give it.
func fieldText(p review.Proposal, name string) string {
	fields := map[string]string{
		"thread": p.Thread, "document_id": p.DocumentID, "title": p.Title, "problem": p.Problem, "solution": p.Solution,
	}
	for i, step := range p.DiagnosticSteps {
		fields[fmt.Sprintf("diagnostic_steps[%d]", i)] = step
	}
	for i, tag := range p.Tags {
		fields[fmt.Sprintf("tags[%d]", i)] = tag
	}
	return fields[name]
}

// context helps with the decision, and is no part of what is admitted.
func (p page) context(s Sheet) []string {
	lines := p.origin(s.Origin, s.Text)
	if len(s.Similar) > 0 {
		lines = slices.Concat(lines, blank, p.line(bold, "Similar entries in the bank"))
	}
	for _, e := range s.Similar {
		text := e.DocumentID + ": " + e.Title()
		if slices.Contains(s.NearDuplicates, e.DocumentID) {
			text = "(near duplicate) " + text
		}
		lines = append(lines, p.block(plain, margin, text)...)
	}
	if len(s.Copies) > 0 {
		lines = slices.Concat(lines, blank, p.line(bold, "Copies in the queue"))
	}
	for _, other := range s.Copies[:min(len(s.Copies), maxListed)] {
		text := fmt.Sprintf("%s %s: %s", p.name(other), Cell(other.DocumentID), Cell(other.Title))
		lines = append(lines, p.block(plain, margin, text)...)
	}
	return lines
}

func (p page) difference(c admit.Case) []string {
	old := c.Replaces
	if old.Text == c.Text {
		return p.block(notice, "", "The bank has this text already; approving it only clears it from the queue.")
	}
	date := old.ApprovedAt.Format(time.DateOnly)
	lines := p.block(notice, "", fmt.Sprintf("Replaces the entry that %s approved on %s", old.ApprovedBy, date))
	for _, line := range diffLines(old.Text, c.Text) {
		lines = append(lines, p.block(diffStyles[line[0]], margin, line)...)
	}
	return lines
}

// diffStyles has the style of a diff's line, by its first byte.
var diffStyles = map[byte]ansi.Style{'+': added, '-': removed, '@': faint}

// diffLines is the unified diff of two texts that differ, without its header.
func diffLines(before, after string) []string {
	const headerLines = 3
	unified := string(diff.Diff("", []byte(before), "", []byte(after)))
	return strings.Split(strings.TrimSuffix(unified, "\n"), "\n")[headerLines:]
}
