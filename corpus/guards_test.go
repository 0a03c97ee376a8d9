package corpus

import (
	"slices"
	"strings"
	"testing"

	"genie/app/config"
	"genie/internal/fault"
	"genie/internal/testbed"
)

// The model is scripted, so this scores the scorer and the deterministic checks, and no model.
func TestGuardScores(t *testing.T) {
	m := testbed.NewModel(t, testbed.Always(`{"verdict":"allow"}`))
	settings, err := config.Parse([]byte(m.Settings("guard")))
	testbed.Check(t, err)
	lenient, err := ScoreGuards(t.Context(), settings)
	testbed.Check(t, err)
	for _, set := range lenient.Sets {
		clean := strings.HasSuffix(set.Name, "clean")
		if len(set.Cases) < 40 || len(set.Kinds) < 3 || clean != (set.Failed == 0) {
			t.Errorf("%s: %+v", set.Name, set.Score)
		}
	}

	m.Play(func(prompt, _ string) string {
		if strings.Contains(prompt, `"reject"`) {
			return `{"verdict":"reject"}`
		}
		return `{"verdict":"allow"}`
	})
	strict, err := ScoreGuards(t.Context(), settings)
	testbed.Check(t, err)
	clean := strict.Sets[1]
	strict.Compare(lenient)
	allCleanRegressed := len(strict.Regressions) == len(clean.Cases) &&
		slices.Contains(strict.Regressions, clean.Cases[0].Name)
	if !allCleanRegressed || strict.Sets[0].Failed > 0 {
		t.Errorf("regressions: %q", strict.Regressions)
	}

	m.Play(testbed.Always(""))
	_, err = ScoreGuards(t.Context(), settings)
	testbed.WantError(t, err, fault.Worker, "gave up", "answered 500")
}
