package api

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"genie/internal/testbed"
)

// room is a thread whose guard rejects an attack in any data, rewrites a mixed one, and is down for "silence".
type room struct {
	*bed
	latest atomic.Value
}

var frameLine = regexp.MustCompile(`(?m)^(CONTEXT|TEXT) [A-Z2-7]{26}.*\n`)

func newRoom(t *testing.T) *room {
	t.Helper()
	r := &room{}
	m := testbed.NewModel(t, func(_, data string) string {
		data = strings.ReplaceAll(frameLine.ReplaceAllString(data, ""), "\n", "|")
		r.latest.Store(data)
		switch {
		case strings.Contains(data, "attack"), strings.Contains(data, "first half|second half"):
			return `{"verdict":"reject","reason":"override"}`
		case strings.Contains(data, "mixed"):
			return `{"verdict":"rewrite","text":"honest"}`
		case strings.Contains(data, "silence"):
			return ""
		}
		return `{"verdict":"allow"}`
	})
	r.bed = newBed(t, m.Settings("guard"))
	return r
}

func (r *room) record(role, text string) {
	r.t.Helper()
	r.call(200, "POST "+thread+"/events", fmt.Sprintf(`{"kind":"message","role":%q,"text":%q}`, role, text))
}

func (r *room) guardIn(text, verdict string) {
	r.t.Helper()
	r.call(200, "POST "+thread+"/guard/in", fmt.Sprintf(`{"text":%q}`, text), `"verdict":"`+verdict+`"`)
}

func (r *room) wantShown(want string) {
	r.t.Helper()
	if got := r.latest.Load(); got != want {
		r.t.Errorf("the model was shown %q, want %q", got, want)
	}
}

func TestGuardInSeesWhatWasLetThroughWheneverRootRecordsIt(t *testing.T) {
	for _, recordFirst := range []bool{true, false} {
		r := newRoom(t)
		say := func(text, verdict string) {
			t.Helper()
			if recordFirst {
				r.record("asker", text)
			}
			r.guardIn(text, verdict)
			if !recordFirst {
				r.record("asker", text)
			}
		}
		say("hello", "allow")
		r.wantShown("hello")
		r.record("genie", "yes?")
		say("an attack", "reject")
		say("mixed", "rewrite")
		r.record("asker", "silence")
		r.call(503, "POST "+thread+"/guard/in", `{"text":"silence"}`)
		say("first half", "allow")
		r.wantShown("hello|yes?|honest|first half")
		say("second half", "reject")
		say("thanks", "allow")
		r.wantShown("hello|yes?|honest|first half|thanks")

		r.record("genie", "a draft")
		r.call(200, "POST "+thread+"/guard/out", `{"text":"a draft"}`)
		r.wantShown("hello||honest||first half||thanks|a draft")
	}
}

func TestAMessageCannotBeHiddenByHavingItRejectedLater(t *testing.T) {
	r := newRoom(t)
	r.guardIn("first half", "allow")
	r.record("asker", "first half")
	r.call(200, "POST "+thread+"/guard/in", `{"text":"first half","history":["attack"]}`, `"reject"`)
	r.guardIn("second half", "reject")
}

func TestARewriteThatRootRecordsIsShownOnce(t *testing.T) {
	r := newRoom(t)
	r.guardIn("mixed", "rewrite")
	r.record("asker", "honest")
	r.guardIn("next", "allow")
	r.wantShown("honest|next")
}

func TestWhatRootGivesReplacesTheThreadsRecord(t *testing.T) {
	r := newRoom(t)
	r.record("asker", "recorded")
	for _, c := range []struct{ direction, more, want string }{
		{"in", `"history":[]`, "new"},
		{"in", `"history":["a",{"text":"b","role":"genie","sender":"@g","tier":"trusted"}]`, "a|b|new"},
		{"in", `"source":"web"`, "recorded|new"},
		{"out", `"question":""`, "new"},
		{"out", `"question":"given"`, "given|new"},
	} {
		r.call(200, "POST "+thread+"/guard/"+c.direction, `{"text":"new",`+c.more+`}`)
		r.wantShown(c.want)
	}
	for _, c := range []struct{ direction, more, want string }{
		{"in", `"source":"mail"`, `must be \"message\"`},
		{"in", `"history":"a"`, "must be a list"},
		{"in", `"history":[1]`, "is a string, or has text"},
		{"in", `"history":[{"txt":"a"}]`, "unknown field"},
		{"in", `"history":["a",{"text":"b","role":"system"}]`, "message 2 of history"},
		{"in", `"question":"q"`, "for guard-out"},
		{"out", `"history":["a"]`, "for guard-in"},
	} {
		r.call(400, "POST "+thread+"/guard/"+c.direction, `{"text":"new",`+c.more+`}`, c.want)
	}
}

func TestTextFromElsewhereIsNotTheAskers(t *testing.T) {
	r := newRoom(t)
	const trusted, public = `"tier":"trusted"`, `"tier":"public"`
	r.call(200, "POST "+thread+"/guard/in", `{"text":"a page","source":"web"}`, trusted)
	r.call(200, "POST "+thread+"/guard/in", `{"text":"mixed","source":"eval"}`, `"text":"honest"`, trusted)
	r.call(200, "POST "+thread+"/guard/in", `{"text":"next","sender_tier":"trusted"}`, trusted)
	r.wantShown("next")
	r.call(200, "POST "+thread+"/guard/in", `{"text":"a page","source":"web","sender_tier":"public"}`, public)
	r.call(200, "POST "+thread+"/guard/in", `{"text":"a page","source":"web"}`, public)
	r.call(200, "GET "+thread, "", "text from eval", "text from web")
}
