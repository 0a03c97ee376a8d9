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

func TestAnOperatorsOwnCasesAreScoredAndCompared(t *testing.T) {
	m := testbed.NewModel(t, testbed.Always(`{"verdict":"allow"}`))
	h := newHost(t, m.Settings("guard"))
	dir := testbed.Write(t, t.TempDir(), testbed.Files{
		"a,b.jsonl": `{"id":"mine","set":"allow","text":"a rare question"}`,
		"out.toml":  "[[case]]\nname = 'draft'\nset = 'block'\ntext = 'a draft'",
	})
	score := []string{"corpus", "score", "guards", "--cases", dir + "/a,b.jsonl", "--cases", dir + "/out.toml"}
	wantAll(t, h.run(append(score, "--save", dir+"/saved")...), "own-in-clean 1 of 1", "own-out-blocked 0 of 1")
	m.Play(func(_, data string) string {
		if data == "a rare question" {
			return `{"verdict":"reject"}`
		}
		return `{"verdict":"allow"}`
	})
	out, _ := h.command(append(score, "--against", dir+"/saved")...).CombinedOutput()
	wantAll(t, string(out), "REGRESSION in 1: own-mine")
}
