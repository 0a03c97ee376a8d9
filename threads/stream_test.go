package threads

import (
	"errors"
	"strings"
	"testing"
	"time"

	"genie/internal/testbed"
)

func TestAStreamReadsAsItGoesAndHoldsUpNobody(t *testing.T) {
	b := newBed(t, false)
	b.say(strings.Repeat("x", batchBytes), Public)
	b.add(Note{Kind: Message, Role: Expert, Text: "the draft"})
	head, events, err := b.Stream(t.Context(), id)
	testbed.Check(t, err)
	var read []Event
	for e, err := range events {
		testbed.Check(t, err)
		read = append(read, e)
		b.add(Note{Kind: Guard, Direction: Out, Verdict: Block, Text: "the draft"})
	}
	if head.Thread.Events != 2 || len(read) != 2 || !read[1].Blocked || read[1].Text != "" {
		t.Errorf("%+v has %d events, and the last is %.100v", head.Thread, len(read), read[len(read)-1])
	}

	// A new thread of the same id does not go on where the old one broke off.
	var last error
	for _, err := range events {
		last = err
		b.clock = b.clock.Add(100 * time.Hour)
		_, err = b.Sweep(t.Context())
		testbed.Check(t, err)
		b.say("anew", Public)
		b.say("again", Public)
	}
	if !errors.Is(last, ErrNotFound) {
		t.Error(last)
	}
}
