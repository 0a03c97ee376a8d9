package differential_test

import (
	"testing"

	"genie/internal/testbed"
)

// The generated worlds found these.

func TestExportIgnoreConvertsNothing(t *testing.T) {
	w := parallelWorld(t)
	files := testbed.Files{
		".gitattributes": "a ident\nb export-ignore\nc eol=crlf\nd/ export-ignore\n*.odd export-ignore\n",
		"a":              "$Id$", "b": "", "c": "\n", "d/x": "", "in/[a]*? \\\"\n.odd/x": "", "in/kept": "",
	}
	r := w.publish("github.com/o/r", join(files, w.submodule("sub", nil), flake("")))
	if nixMinor < 26 {
		w.want(sameValue, question{source: "git+" + r.url() + "?ref=main"})
		return
	}
	w.want(sameValue, question{source: "git+" + r.url() + "?exportIgnore=1"})
	w.want(bothFail, question{source: "git+" + r.url() + "?exportIgnore=1&submodules=1"})
}

func TestACleanCheckoutWithAFileThatGitWouldConvert(t *testing.T) {
	w := parallelWorld(t)
	r := w.publish("github.com/o/r", join(flake(""), testbed.Files{".gitattributes": "a text\n", "a": "a\r\n"}))
	w.want(sameValue, question{source: r.clone().Dir})
}

func TestAnInputsInputThatTheFlakeOverrides(t *testing.T) {
	w := parallelWorld(t)
	w.publish("github.com/o/old", flake(""))
	other := w.publish("github.com/o/other", flake(""))
	w.publish("github.com/o/dep", flake(`inputs.own.url = "github:o/old";`))
	declarations := `inputs.dep.url = "github:o/dep"; inputs.dep.inputs.own.url = "github:o/other";`
	w.publish("github.com/o/r", w.withLock(flake(declarations)))
	other.advance()
	w.excuseBefore(26, declaredOverride)
	w.compare(question{source: "github:o/r"})
	w.compare(question{source: "github:o/r", overrides: map[string]string{"dep/own": "github:o/old"}})
}

func TestAnUpdateThatChangesNothing(t *testing.T) {
	w := parallelWorld(t)
	w.publish("github.com/o/dep", flake(""))
	w.publish("github.com/o/r", w.withLock(flake(`inputs.dep.url = "github:o/dep";`)))
	w.want(sameValue, question{source: "github:o/r", update: []string{"dep"}})
	w.want(sameValue, question{source: "github:o/r", overrides: map[string]string{"dep": "github:o/dep"}})
}

func TestAnUpdateOfAnInputWhoseOwnLockDoesNotSettleItsInputs(t *testing.T) {
	type dependency struct {
		own, override string
		locked        bool
	}
	cases := map[string]dependency{
		"no lock":    {own: "github:o/moving"},
		"overridden": {own: "github:o/old", override: `inputs.dep.inputs.own.url = "github:o/moving";`, locked: true},
	}
	if nixMinor >= 26 { // an older Nix cannot read its own entry for a relative path below the top
		cases["relative"] = dependency{own: "path:./own"}
		cases["relative and locked"] = dependency{own: "path:./own", locked: true}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := parallelWorld(t)
			w.excuseBefore(26, declaredOverride)
			w.excuse(relockedRelative)
			w.publish("github.com/o/old", flake(""))
			moving := w.publish("github.com/o/moving", flake(""))
			folder := under("own", flake(`inputs.deep.url = "github:o/moving";`))
			dep := join(flake(`inputs.own.url = "`+c.own+`";`), folder)
			if c.locked {
				dep = w.withLock(dep)
			}
			w.publish("github.com/o/dep", dep)
			w.publish("github.com/o/r", w.withLock(flake(`inputs.dep.url = "github:o/dep";`+c.override)))
			for range 2 {
				w.compare(question{source: "github:o/r", update: []string{"dep"}})
				w.compare(question{source: "github:o/r", overrides: map[string]string{"dep": "github:o/dep"}})
				moving.advance()
			}
		})
	}
}

func TestAnAnnotatedTag(t *testing.T) {
	w := parallelWorld(t)
	r := w.publish("git.sr.ht/~o/r", flake(""))
	r.Git("tag", "-m", "annotated", "v1", "main")
	w.excuse(annotatedTag)
	w.want(excused, question{source: "sourcehut:~o/r/v1"})
	w.compare(question{source: "git+" + r.url() + "?ref=refs/tags/v1"})
}
