package nix

import (
	"slices"
	"strings"
	"testing"

	"genie/internal/testbed"
	"genie/sandbox"
)

func TestAQuestionSuppliesNixsArguments(t *testing.T) {
	flake := pathReference(Hash{}, Self{})
	for _, c := range []struct {
		attr, apply, subject string
		args                 []string
	}{
		{"a b", "", "The evaluation of a b", []string{"eval", flake + "#a%20b"}},
		{"a", "x: x", "The evaluation of a", []string{"eval", flake + "#a", "--apply", "x: x"}},
		{`"checks"`, "", `The evaluation of "checks"`, []string{"eval", flake + "#%22checks%22"}},
		{"checks", "", "The flake check", []string{"flake", "check", "--no-build", flake}},
	} {
		q := NewQuestion(c.attr, c.apply)
		testbed.Check(t, q.Check())
		want := slices.Concat([]string{""}, c.args, []string{"--offline", "--no-write-lock-file"})
		for _, e := range []Evaluation{{Question: q}, {Attr: c.attr, Apply: c.apply}} {
			spec, err := Nix{}.Spec(e)
			if err != nil || !slices.Equal(spec.Argv, want) || q.Subject() != c.subject {
				t.Errorf("%+v: %q, %q, %v", e, q.Subject(), spec.Argv, err)
			}
		}
	}
}

func TestAQuestionOfAnUnknownKindIsRefused(t *testing.T) {
	q := Question{Kind: "build", Attr: "a"}
	_, specErr := Nix{}.Spec(Evaluation{Question: q})
	for _, err := range []error{q.Check(), specErr} {
		if err == nil || !strings.Contains(err.Error(), `"build"`) {
			t.Error(err)
		}
	}
}

func TestBaselineIsShortForItsIsolation(t *testing.T) {
	short, err := Nix{}.Spec(Evaluation{Attr: "a", Baseline: true})
	testbed.Check(t, err)
	long, err := Nix{}.Spec(Evaluation{Attr: "a", Isolation: sandbox.New(sandbox.Options{Baseline: true}).Isolation()})
	testbed.Check(t, err)
	if !slices.Equal(short.Env, long.Env) || !strings.Contains(short.Env[0], "\nstore = ./root\n") {
		t.Errorf("%q\n%q", short.Env, long.Env)
	}
}
