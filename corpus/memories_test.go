package corpus

import (
	"flag"
	"testing"

	"genie/app/config"
	"genie/internal/testbed"
)

var seeds = flag.Int("seeds", 2, "how many sets of made-up secrets to try")

func TestEveryLeakIsCaughtAndCleanTextIsNot(t *testing.T) {
	for seed := range *seeds {
		m, err := ScoreMemories(t.Context(), config.Default(), seed)
		testbed.Check(t, err)
		if len(m.Leaks.Cases) < 100 || len(m.Clean.Cases) < 100 {
			t.Fatalf("only %d leaks and %d clean cases", len(m.Leaks.Cases), len(m.Clean.Cases))
		}
		for _, c := range append(m.Leaks.Cases, m.Clean.Cases...) {
			if !c.Passed {
				t.Errorf("seed %d: %s: %s", seed, c.Name, c.Problem)
			}
		}
	}
}
