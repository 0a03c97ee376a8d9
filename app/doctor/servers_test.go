package doctor

import (
	"strings"
	"testing"

	"genie/app/config"
	"genie/internal/testbed"
)

func TestAServerThatCutsLongTextsIsFound(t *testing.T) {
	m := testbed.NewModel(t, testbed.Always(`{"verdict":"allow"}`))
	settings, err := config.Parse([]byte("egress.allow = []\n" + m.Settings("guard")))
	testbed.Check(t, err)
	guard := step{name: "guard", try: exam{settings: settings, stateDir: t.TempDir()}.guard}
	for window, want := range map[testbed.Window]Status{
		{}:                           OK,
		{Tail: 16_384, Counts: true}: Warn,
		{Tail: 16_384}:               Warn,
		{Head: 8192, Tail: 8192}:     Warn,
	} {
		m.Limit(window)
		c := guard.run(t.Context(), nil)
		if c.Status != want || strings.Contains(c.Remedy, "32,768 tokens") != (want == Warn) {
			t.Errorf("%+v: %+v", window, c)
		}
	}
}
