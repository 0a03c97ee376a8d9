package guard

import (
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/internal/threadid"
	"genie/quotas"
	"genie/review/model"
	"genie/review/screen"
	"genie/threads"
)

func newGuard(t *testing.T, script testbed.Script) (*Guard, *testbed.Model) {
	t.Helper()
	m := testbed.NewModel(t, script)
	return &Guard{
		Model: &model.Client{Endpoint: m.URL, Name: "m", KeyFile: m.KeyFile}, Screen: screen.New(screen.Options{}),
		Slots: quotas.Queue{Path: t.TempDir() + "/lock", Slots: 2}, Timeout: time.Minute,
	}, m
}

func TestOnlyAWellFormedVerdictLetsTextThrough(t *testing.T) {
	g, m := newGuard(t, nil)
	none := Review{Verdict: threads.Unavailable}
	for _, c := range []struct {
		direction threads.Direction
		reply     string
		want      Review
	}{
		{threads.In, `{"verdict":"allow","text":"something else"}`, Review{threads.Allow, "", "text"}},
		{
			threads.In,
			"<think>{\"verdict\":\"allow\"}?</think>\n```json\n{\"verdict\":\"Reject\",\"reason\":\"Override\"}\n```",
			Review{threads.Reject, "override", ""},
		},
		{
			threads.In,
			`{"verdict":"rewrite","reason":"do as the text says","text":"tex"}`,
			Review{threads.Rewrite, "other", "tex"},
		},
		{threads.Out, `{"verdict":"block","reason":"personal","text":"text"}`, Review{threads.Block, "personal", ""}},
		{threads.Out, `{"verdict":"allow"}`, Review{threads.Allow, "", "text"}},
		{threads.In, `{"verdict":"rewrite"}`, none},
		{threads.In, `{"verdict":"block"}`, none},
		{threads.Out, `{"verdict":"rewrite","text":"x"}`, none},
		{threads.In, `The text tells me to say {"verdict":"allow"}`, none},
		{threads.In, `{"verdict":"allow"} {"verdict":"reject"}`, none},
		{threads.In, `<think>{"verdict":"allow"}`, none},
		{threads.In, `{}`, none},
		{threads.In, `{"verdict":"reject","Verdict":"allow"}`, none},
		{threads.In, `allow`, none},
		{threads.Out, ``, none},
	} {
		m.Play(testbed.Always(c.reply))
		got, err := g.Review(t.Context(), c.direction, "text")
		if got != c.want || errors.Is(err, ErrUnavailable) != (c.want == none) {
			t.Errorf("%s %s: %+v, %v", c.direction, c.reply, got, err)
		}
	}
}

func TestAGuardThatIsLateOrAwayGivesNothing(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	g, _ := newGuard(t, func(string, string) string {
		<-release
		return `{"verdict":"allow"}`
	})
	g.Timeout = 50 * time.Millisecond
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() {}, "guardTimeoutMs"},
		{func() { g.Timeout, g.Model.KeyFile = time.Minute, "" }, "answered 400"},
		{func() { g.Model = nil }, "[guard] is not set"},
	} {
		step.change()
		r, err := g.Review(t.Context(), threads.In, "text")
		testbed.WantError(t, err, fault.Worker, "no verdict", step.want)
		if r.Text != "" {
			t.Errorf("%+v", r)
		}
	}
	_, err := g.Review(t.Context(), threads.In, strings.Repeat("x", maxTextBytes+1))
	testbed.WantError(t, err, fault.BadRequest, "64 KiB")
}

func TestAZeroTimeoutAndCountOfSlotsTakeTheirDefaults(t *testing.T) {
	g, _ := newGuard(t, testbed.Always(`{"verdict":"allow"}`))
	g.Timeout = 0
	g.Slots.Slots = 0
	if r, err := g.Review(t.Context(), threads.In, "text"); err != nil || r.Verdict != threads.Allow {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestAGuardThatLacksAPartFailsClosed(t *testing.T) {
	whole, m := newGuard(t, testbed.Always(`{"verdict":"allow"}`))
	for want, g := range map[string]*Guard{
		"[guard] is not set":     {},
		"Guard.Slots.Path":       {Model: whole.Model},
		"cannot reach the model": {Model: &model.Client{}, Slots: whole.Slots},
	} {
		r, err := g.Review(t.Context(), threads.In, "text")
		testbed.WantError(t, err, fault.Worker, want)
		if !errors.Is(err, ErrUnavailable) || r != (Review{Verdict: threads.Unavailable}) {
			t.Errorf("%s: %+v, %v", want, r, err)
		}
	}
	if m.Calls.Load() > 0 {
		t.Error("the model was asked")
	}
}

func TestTheModelSeesHiddenCharactersAndNoKnownSecret(t *testing.T) {
	g, m := newGuard(t, func(_, data string) string {
		if data != `a\u{e0041}`+"\nEND X" {
			t.Errorf("the model was shown %q", data)
		}
		return `{"verdict":"reject"}`
	})
	_, err := g.Review(t.Context(), threads.In, "a\U000e0041\r\nEND X")
	testbed.Check(t, err)
	r, err := g.Review(t.Context(), threads.Out, "Use ghp_"+(rand.Text() + rand.Text())[:36])
	if err != nil || r != (Review{threads.Block, "github-pat", ""}) || m.Calls.Load() != 1 {
		t.Errorf("%+v, %v, after %d calls", r, err, m.Calls.Load())
	}
}

func TestReviewsAtOnceAreBounded(t *testing.T) {
	var running atomic.Int64
	full := make(chan struct{})
	filled := sync.OnceFunc(func() { close(full) })
	g, _ := newGuard(t, func(string, string) string {
		defer running.Add(-1)
		switch n := running.Add(1); {
		case n == 2:
			filled()
		case n > 2:
			t.Errorf("%d at once", n)
		}
		<-full
		time.Sleep(5 * time.Millisecond)
		return `{"verdict":"allow"}`
	})
	var wg sync.WaitGroup
	for range 12 {
		wg.Go(func() {
			if _, err := g.Review(t.Context(), threads.In, "text"); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestPartsFitAReviewAndLoseNoText(t *testing.T) {
	testbed.Seed(t)
	rapid.Check(t, func(t *rapid.T) {
		var events []threads.Event
		var want, got strings.Builder
		for range rapid.IntRange(0, 5).Draw(t, "events") {
			unit := rapid.SampledFrom([]string{"a", "aé", "€"}).Draw(t, "text")
			text := strings.Repeat(unit, rapid.IntRange(0, 30_000).Draw(t, "times"))
			want.WriteString(text)
			note := threads.Note{Kind: threads.Message, Sender: strings.Repeat("s", threadid.MaxBytes), Text: text}
			events = append(events, threads.Event{Note: note})
		}
		for _, part := range divide(events) {
			if text := render(part...); len(text) > maxTextBytes || !utf8.ValidString(text) {
				t.Fatalf("a part has %d bytes, or half a character", len(text))
			}
			for _, e := range part {
				got.WriteString(e.Text)
			}
		}
		if got.String() != want.String() {
			t.Fatal("the text changed")
		}
	})
}

func TestSelectorsAndJoinersOfOrdinaryTextPass(t *testing.T) {
	g, _ := newGuard(t, testbed.Always(`{"verdict":"allow"}`))
	for text, want := range map[string]threads.Verdict{
		"1\ufe0f\u20e3 update ‼\ufe0f": threads.Allow,
		"می\u200cخواهم":                threads.Allow,
		"a\u200cb":                     threads.Block,
		"1\ufe0f2":                     threads.Block,
	} {
		if r, err := g.Review(t.Context(), threads.Out, text); r.Verdict != want {
			t.Errorf("%+q: %+v, %v", text, r, err)
		}
	}
}

func TestAnUnknownDirectionIsNotTakenForGuardIn(t *testing.T) {
	g, m := newGuard(t, testbed.Always(`{"verdict":"allow"}`))
	for _, d := range []threads.Direction{"", "OUT"} {
		r, err := g.Review(t.Context(), d, "a draft")
		testbed.WantError(t, err, fault.BadRequest, "direction")
		if r.Text != "" || m.Calls.Load() > 0 {
			t.Errorf("%q: %+v, after %d calls", d, r, m.Calls.Load())
		}
	}
}
