package worker

import (
	"bytes"
	"io"
	"iter"

	"genie/internal/printable"
	"genie/threads"
)

// WriteTranscript writes what [threads.Store.Stream] gives as the JSON of a whole transcript, one event at a time.
func WriteTranscript(w io.Writer, head threads.Transcript, events iter.Seq2[threads.Event, error]) error {
	const end = "]}\n" // the events are the last field
	var part bytes.Buffer
	if err := printable.JSON(&part, head); err != nil {
		return err
	}
	part.Truncate(part.Len() - len(end))
	separator := ""
	for e, err := range events {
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
	part.WriteString(end)
	_, err := part.WriteTo(w)
	return err
}
