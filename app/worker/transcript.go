package worker

import (
	"bytes"
	"context"
	"io"
	"iter"

	"genie/internal/printable"
	"genie/threads"
)

// Transcript is a thread, and its events as [threads.Store.Stream] gives them.
type Transcript struct {
	Format int                             `json:"format"`
	Thread Thread                          `json:"thread"`
	Events iter.Seq2[threads.Event, error] `json:"-"`
}

// Transcript starts to read a thread.
func (w *Worker) Transcript(ctx context.Context, id string) (Transcript, error) {
	head, events, err := w.Threads.Stream(ctx, id)
	if err != nil {
		return Transcript{}, err
	}
	thread, err := w.withSummary(head.Thread)
	return Transcript{Format: head.Format, Thread: thread, Events: events}, err
}

// WriteJSON writes the whole transcript, one event at a time.
func (t Transcript) WriteJSON(w io.Writer) error {
	var part bytes.Buffer
	if err := printable.JSON(&part, t); err != nil {
		return err
	}
	part.Truncate(part.Len() - len("}\n"))
	part.WriteString(`,"events":[`)
	separator := ""
	for e, err := range t.Events {
		if err != nil {
			return err
		}
		part.WriteString(separator)
		separator = ","
		if err := printable.JSON(&part, e); err != nil {
			return err
		}
		part.Truncate(part.Len() - len("\n"))
		if _, err := part.WriteTo(w); err != nil {
			return err
		}
	}
	part.WriteString("]}\n")
	_, err := part.WriteTo(w)
	return err
}
