package threads

import (
	"cmp"
	"strings"
	"testing"
)

func TestAVerdictFindsItsMessageInWhicheverOrderRootRecordsThem(t *testing.T) {
	// m is a message and g a reply; a, r and u are allow, reject and unavailable. #1 gives an id, and =1 a text.
	for script, want := range map[string]string{
		"m a m r g m a":   "allow reject allow",
		"a m r m g a m":   "allow reject allow",
		"a m r a m":       "allow allow",
		"m u r":           "reject",
		"m m a r":         "allow reject",
		"m m r":           "reject reject",
		"m g r g m":       "none none",
		"m#1 m#2 r#1 a#2": "reject allow",
		"m=1 m=2 r=2 r=3": "none reject",
	} {
		var events []Event
		for i, word := range strings.Fields(script) {
			n := map[byte]Note{
				'm': {Kind: Message, Role: Asker},
				'g': {Kind: Message, Role: Genie},
				'a': {Kind: Guard, Direction: In, Verdict: Allow},
				'r': {Kind: Guard, Direction: In, Verdict: Reject},
				'u': {Kind: Guard, Direction: In, Verdict: Unavailable},
			}[word[0]]
			_, n.ID, _ = strings.Cut(word, "#")
			_, n.Text, _ = strings.Cut(word, "=")
			events = append(events, Event{Seq: int64(i), Note: n})
		}
		verdicts := verdictsOn(events)
		var got []string
		for _, e := range events {
			if e.Role == Asker {
				got = append(got, cmp.Or(string(verdicts[e.Seq]), "none"))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}
