package desk

import (
	"os"
	"slices"

	"genie/internal/agentqueue"
	"genie/review"
	"genie/review/admit"
)

// Sheet is a case, together with the other pending entries that bear on it.
type Sheet struct {
	admit.Case
	Copies []copyOf `json:"pending_copies,omitempty"`
}

// copyOf is a pending entry that is a near duplicate of another, or is for the same document.
type copyOf struct {
	ID            string `json:"id"`
	DocumentID    string `json:"document_id"`
	Title         string `json:"title"`
	NearDuplicate bool   `json:"near_duplicate"`

	number int
}

func (b *board) sheet(c admit.Case) Sheet {
	s := Sheet{Case: c}
	own := b.find(c.ID)
	if own == nil {
		return s
	}
	twins := b.twins(own)
	for _, r := range b.pending(copiesOf(b, own)) {
		if r != own {
			s.Copies = append(s.Copies, copyOf{
				ID: r.ID, DocumentID: r.DocumentID, Title: r.Title,
				NearDuplicate: slices.Contains(twins, r), number: r.number,
			})
		}
	}
	return s
}

// NewSheet sets a case beside the pending entries, of which it is one.
func NewSheet(c admit.Case, pending []review.Entry) Sheet { return newBoard(pending).sheet(c) }

// Lines lays the sheet out for out, which may be a terminal.
func (s Sheet) Lines(out *os.File) []string {
	p := newPage(out)
	return slices.Concat(p.heading(s.Entry), p.essentials(s), p.context(s))
}

// Approvable reports whether the checks pass a case as it is.
func Approvable(c admit.Case) bool { return len(c.Refusals) == 0 && c.Malformed == "" }

// AdmissionLines lays out, for out, what approving a case would admit and its id does not vouch for.
func AdmissionLines(c admit.Case, out *os.File) []string {
	p := newPage(out)
	var lines []string
	if agentqueue.IsID(c.ID) {
		lines = p.block(plain, margin, c.Text)
	}
	if c.Replaces != nil && c.Replaces.Text != c.Text {
		lines = append(lines, p.difference(c)...)
	}
	return lines
}
