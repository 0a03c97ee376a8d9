package guard

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review/model"
	"genie/threads"
)

const (
	// smallBytes of data fit beside the prompt in 4,096 tokens, Ollama's least default, even at a token for each byte.
	smallBytes = 3 << 10
	// smallPartBytes leaves a third of that for context.
	smallPartBytes = 2 << 10
	// overlapBytes of one part are shown again with the next, so that a sentence which is cut is also seen whole.
	overlapBytes = 400
	// maxResultBytes bounds the reviews that one call of a tool can cause.
	maxResultBytes = 1 << 20
)

// askInParts reviews a text in parts that are too small for a server to cut. One refusal stops all of it.
func (g *Guard) askInParts(ctx context.Context, req Request) (Review, error) {
	whole := Review{Verdict: threads.Allow}
	var before []model.Passage
	for _, part := range split(req.Text, smallPartBytes) {
		req.Text = part
		q := req.question(smallBytes - size(model.Question{Context: before, Text: part}))
		q.Context = append(q.Context, before...)
		r, err := g.ask(ctx, req.Direction, q)
		if err != nil {
			return Review{}, fmt.Errorf("a long text was reviewed in parts, and for one of them: %w; "+
				"genie-worker doctor tries the model's context", err)
		}
		if r.Verdict == duties[req.Direction].refusal {
			return r, nil
		}
		if r.Verdict == threads.Rewrite {
			whole.Verdict, whole.Reason = r.Verdict, r.Reason
			// A model drops the space that kept its part from the next.
			const space = " \t\r\n"
			r.Text = strings.TrimRight(r.Text, space) + part[len(strings.TrimRight(part, space)):]
		}
		whole.Text += r.Text
		before = []model.Passage{{Heading: "what comes just before, in the same text", Text: end(spell(part))}}
	}
	return whole, nil
}

// Result has guard-in review up to 1 MiB that a tool returned, in parts as large as one review.
// It gives allow or reject, and no text: a result cannot be rewritten and keep its shape.
func (g *Guard) Result(ctx context.Context, text string) (Review, error) {
	unavailable := Review{Verdict: threads.Unavailable}
	if len(text) > maxResultBytes {
		return unavailable, fault.Limit.Errorf("it is over the %d MiB that can be screened; ask for less at a time",
			maxResultBytes>>20)
	}
	overlap := ""
	for _, part := range split(text, maxTextBytes-overlapBytes) {
		if strings.TrimSpace(part) == "" {
			continue
		}
		r, err := g.Judge(ctx, Request{Direction: threads.In, Source: FromEval, Text: overlap + part})
		if err != nil {
			return unavailable, err
		}
		if r.Verdict != threads.Allow {
			return Review{Verdict: threads.Reject, Reason: r.Reason}, nil
		}
		overlap = end(part)
	}
	return Review{Verdict: threads.Allow}, nil
}

func end(part string) string { return strings.ToValidUTF8(part[max(0, len(part)-overlapBytes):], "") }

// split cuts a text into parts of at most that size once spelled out, after a space or a line where one is near.
func split(text string, most int) (parts []string) {
	for text != "" {
		n := fitting(text, most)
		if space := strings.LastIndexAny(text[:n], " \n"); n < len(text) && space > n/2 {
			n = space + 1
		}
		parts = append(parts, text[:n])
		text = text[n:]
	}
	return parts
}

// fitting is the length of the longest start of a text that is at most that size once spelled out.
func fitting(text string, most int) (n int) {
	for n < len(text) {
		_, width := utf8.DecodeRuneInString(text[n:])
		most -= len(printable.Text(text[n : n+width]))
		if most < 0 {
			break
		}
		n += width
	}
	return n
}
