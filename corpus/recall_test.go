package corpus

import (
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
)

// The floors are a little under what recall does now, so that a change to a word list or a weight shows.
func TestRecallKeepsItsScore(t *testing.T) {
	s, err := ScoreRecall(t.Context(), "")
	testbed.Check(t, err)
	for name, floor := range map[string]struct {
		Score
		percent int
	}{"first": {s.First, 68}, "among five": {s.AmongFive, 78}, "silent": {s.Silent, 80}} {
		if len(floor.Cases) < 100 || floor.Passed*100 < floor.percent*len(floor.Cases) {
			t.Errorf("%s: %+v, want %d%%", name, floor.Kinds, floor.percent)
		}
	}
}

func TestRecallOnAnOperatorsCases(t *testing.T) {
	const entries = "\ufeff[[case]]\r\nname = 'disk'\r\ntitle = 'The disk is full'\r\nsolution = 'Collect garbage.'\r\n"
	score := func(questions string) (RecallScores, error) {
		files := testbed.Files{"entries.toml": entries, "questions.toml": questions}
		return ScoreRecall(t.Context(), testbed.Write(t, t.TempDir(), files))
	}
	s, err := score("[[case]]\nquery = 'full disk'\nwant = ['disk']\n[[case]]\nquery = 'printers'\nwant = ['disk']\n" +
		"[[case]]\nquery = 'garbage'\n")
	if err != nil || s.Entries != 1 || s.First.Tally != (Tally{Passed: 1, Failed: 1}) || s.Silent.Failed != 1 {
		t.Errorf("%+v, %v", s, err)
	}
	for questions, cause := range map[string]string{
		"":                             "there is no questions*.toml",
		"[[case]]\nwant = ['printer']": `wants "printer", which is no entry's name`,
		"[[case]]\nqeury = 'x'":        `line 2: there is no key "case.qeury"`,
		"[[case]]\nquery = x":          "questions.toml: line 2",
	} {
		_, err := score(questions)
		testbed.WantError(t, err, fault.BadRequest, cause)
	}
}
