package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/desk"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review"
)

const (
	usualDigestTitles = 10
	// maxDigestTitles keeps a digest well within a Matrix event's 64 KiB.
	maxDigestTitles = 100
	// digestTitleLength is in characters.
	digestTitleLength = 70
)

// digest tells an owner who is away what waits. All its text is safe to mail or post.
type digest struct {
	Pending       int           `json:"pending"`
	Proved        int           `json:"proved"`
	Damaged       int           `json:"damaged"`
	Capacity      int           `json:"capacity"`
	OldestAgeSecs int64         `json:"oldest_age_secs"`
	Newest        []digestEntry `json:"newest"`
}

type digestEntry struct {
	ID       string       `json:"id"`
	QueuedAt time.Time    `json:"queued_at"`
	Title    string       `json:"title"`
	Proof    review.Proof `json:"proof"`
}

func (p *program) digestCommand() *cobra.Command {
	var titles uint
	cmd := &cobra.Command{
		Use:   "digest",
		Short: "Say what waits, in text that is safe to mail or post; print nothing if nothing does",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if titles > maxDigestTitles {
				return fault.BadRequest.Errorf("--titles may be at most %d; list shows every entry", maxDigestTitles)
			}
			p.setUpOwner() // and neither the key nor Hindsight, which a timer may not have
			l, err := p.owner.Queue.List()
			if err != nil {
				return err
			}
			return cli.Print(p.App, p.digest(l, int(titles)), digestText)
		},
	}
	cmd.Flags().UintVar(&titles, "titles", usualDigestTitles, "name the newest `N` entries")
	return cmd
}

func (p *program) digest(l review.Listing, titles int) digest {
	g := digest{
		Pending: len(l.Entries), Damaged: len(l.Damaged), Capacity: p.Config.Bank.MaxQueued,
		OldestAgeSecs: int64(l.OldestAge().Seconds()), Newest: []digestEntry{},
	}
	for _, e := range slices.Backward(l.Entries) {
		if desk.ProofOf(e) == review.Proved {
			g.Proved++
		}
		if len(g.Newest) == titles {
			continue
		}
		g.Newest = append(g.Newest,
			digestEntry{ID: inertStart(e.ID), QueuedAt: e.QueuedAt, Title: p.digestTitle(e), Proof: desk.ProofOf(e)})
	}
	return g
}

// digestTitle withholds what the checks refuse or doubt: a planted file has passed none, and this leaves the host.
func (p *program) digestTitle(e review.Entry) string {
	if e.Check(p.owner.Screen) != nil {
		return "(withheld, since the checks refuse this entry)"
	}
	doubts, err := e.Doubts(p.owner.Screen)
	if err != nil || slices.ContainsFunc(doubts, func(doubt review.Doubt) bool { return doubt.Field == "title" }) {
		return "(withheld, since the checks doubt this title)"
	}
	return inert(e.Title)
}

// inertStart is an id up to the first character that could make a link or markup. Commands take such a start.
func inertStart(id string) string {
	if end := strings.IndexAny(id, "._"); end >= 0 {
		return id[:end]
	}
	return id
}

// inert keeps the words of a text, and nothing of which mail, Markdown or Matrix makes markup, a link or a mention.
// Escaping would not do, since each of them escapes differently, and clients link even a bare example.org.
func inert(text string) string {
	words := strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case printable.Hidden(r):
			return ' '
		case unicode.IsLetter(r), unicode.IsDigit(r), unicode.IsMark(r), strings.ContainsRune(",'-?()", r):
			return r
		case r == '.':
			return '·'
		}
		return ' '
	}, text))
	return printable.Start(strings.TrimRight(strings.Join(words, " "), "· "), digestTitleLength)
}

func digestText(g digest) string {
	if g.Pending+g.Damaged == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s for review.", english.Plural(g.Pending, "memory waits", "memories wait"))
	if g.Pending > 0 {
		oldest := time.Now().Add(-time.Duration(g.OldestAgeSecs) * time.Second)
		fmt.Fprintf(&text, " Oldest queued: %s. Proved by an evaluation: %d.", humanize.Time(oldest), g.Proved)
	}
	text.WriteString("\n")
	if g.Pending >= g.Capacity {
		text.WriteString("The queue is full, so the worker turns new proposals away.\n")
	}
	if g.Damaged > 0 {
		fmt.Fprintf(&text, "%s damaged or unreadable.\n", english.Plural(g.Damaged, "file is", "files are"))
	}
	if len(g.Newest) > 0 {
		text.WriteString("\nThe newest, in strangers' words:\n\n")
		for _, e := range g.Newest {
			fmt.Fprintf(&text, "- %s %s\n", desk.ShortID(e.ID), e.Title)
		}
	}
	text.WriteString("\nRun genie-bank-review to go through them.\n")
	return text.String()
}
