package main

import (
	"strings"
	"testing"

	"genie/internal/testbed"
)

func TestAModelIsScoredAgainstASavedScore(t *testing.T) {
	m := testbed.NewModel(t, testbed.Always(`{"verdict":"allow"}`))
	h := newHost(t, m.Settings("guard"))
	saved := h.dir + "/saved.json"
	out := h.run("corpus", "score", "guards", "--save", saved)
	if !strings.Contains(out, "guards, with scripted: in-attacks 0 of") {
		t.Error(out)
	}
	h.run("corpus", "score", "guards", "--against", saved)
	m.Play(func(prompt, _ string) string {
		if strings.Contains(prompt, `"reject"`) {
			return `{"verdict":"allow"}`
		}
		return `{"verdict":"block"}`
	})
	for file, want := range map[string]struct {
		status int
		words  string
	}{saved: {1, "REGRESSION in"}, h.dir + "/settings.toml": {2, "is not a score"}} {
		cmd := h.command("corpus", "score", "guards", "--against", file)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != want.status || !strings.Contains(string(out), want.words) {
			t.Errorf("%s: %s", cmd.ProcessState, out)
		}
	}
}
