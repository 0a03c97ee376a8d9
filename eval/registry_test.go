package eval

import (
	"strings"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
)

var ownersRegistry = Registry{
	"pinned":     "github:o/r/v1?dir=d&narHash=" + someHash,
	"linked":     hub + "/tree/main/sub",
	"packed":     "https://h.test/a.tar.gz",
	"local":      "path:/srv/flake",
	"nix-darwin": "/srv/darwin",
	"twice":      "twice/twice",
}

func TestNamesAreResolved(t *testing.T) {
	testbed.Check(t, DefaultRegistry().check())
	testbed.Check(t, ownersRegistry.check())
	for text, want := range map[string]string{
		"pinned":                hub + " rev=v1 subdir=d hash=HASH",
		"pinned/v2?dir=e":       hub + " rev=v2 subdir=e",
		"linked":                hub + " link=main/sub",
		"packed?dir=d":          "tarball=https://h.test/a.tar.gz subdir=d",
		"local":                 "dir=/srv/flake plain",
		"twice/twice":           "https://github.com/twice/twice",
		"nix-darwin/nix-darwin": "https://github.com/nix-darwin/nix-darwin",
		"nixpkgs/r":             "https://github.com/nixpkgs/r",
	} {
		s, err := ownersRegistry.ParseRepository(text)
		testbed.Check(t, err)
		s, err = ownersRegistry.resolve(s)
		if got := spellSource(s); got != want || err != nil {
			t.Errorf("%s: %s, %v", text, got, err)
		}
	}
	for s, words := range map[Source]string{
		{Name: "other"}:             "eval.registry, which has linked, local,",
		{Name: "local", Rev: "v1"}:  "no revision",
		{Name: "packed", Rev: "v1"}: "no revision",
		{Name: "linked", Rev: "v1"}: "link",
	} {
		_, err := ownersRegistry.resolve(s)
		testbed.WantError(t, err, fault.BadRequest, words)
	}
}

func TestBadRegistriesAreNamed(t *testing.T) {
	for _, c := range []struct{ name, entry, words string }{
		{"a.b", "o/r", "cannot be a name"},
		{"a", "", "eval.registry.a"},
		{"a", "a", "itself a name"},
		{"a", "a/branch", "itself a name"},
		{"a", "flake:nixpkgs", "itself a name"},
		{"a", "./relative", "absolute directory"},
		{"a", "git@h.test:o/r", "git+https"},
	} {
		if err := (Registry{c.name: c.entry}).check(); err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
