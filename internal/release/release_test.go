package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"genie/internal/testbed"
)

const description = `
openapi: 3.0.3
components: {}
paths:
  /a:
    post:
      requestBody:
        content:
          json: {schema: {required: [attr], properties: {attr: {type: string}, rev: {}}}}
      responses:
        "200":
          content:
            json: {schema: {required: [exit], properties: {exit: {enum: [ok, oom]}, note: {}}}}
        default: {description: A problem}
`

const help = `Usage:
  run [flags]

Flags:
  -n, --limit N    how many (default 5)
      --dir DIR    where (default the current one)
      --dry-run    say what would be done
`

// edited is the surface of the two samples, with one text replaced.
func edited(t *testing.T, from, to string) surface {
	t.Helper()
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"openapi.yaml": strings.Replace(description, from, to, 1)})
	s := newSurface()
	testbed.Check(t, s.addRoutes(filepath.Join(dir, "openapi.yaml")))
	s.addFlags(s.offer("", "run"), strings.Replace(help, from, to, 1))
	return s
}

func TestLossesAndNewDemandsAreReported(t *testing.T) {
	released := edited(t, "", "")
	for _, c := range []struct{ from, to, want string }{
		{"post:", "put:", "lost: POST /a"},
		{"default: {description: A problem}", "", "lost: POST /a response default"},
		{", rev: {}", "", "lost: POST /a request (json) .rev"},
		{"type: string", "type: integer", "lost: POST /a request (json) .attr is of type string"},
		{"[attr]", "[attr, rev]", "new demand: POST /a request (json) requires .rev"},
		{"rev: {}", "rev: {enum: [main]}", "new demand: POST /a request (json) .rev must be one of a list"},
		{"requestBody:", "requestBody:\n        required: true", "new demand: POST /a requires a body"},
		{", note: {}", "", "lost: POST /a response 200 (json) .note"},
		{"[ok, oom]", "[ok]", "lost: POST /a response 200 (json) .exit may be oom"},
		{"[exit]", "[]", "lost: POST /a response 200 (json) .exit is always present"},
		{"--dir", "--folder", "lost: run --dir"},
		{"-n, ", "    ", "lost: run --limit has the shorthand -n"},
		{"--dry-run ", "--dry-run WHAT ", "lost: run --dry-run takes no argument"},
		{"default 5", "default 6", "lost: run --limit defaults to 5"},
		{"be done", "be done (default true)", "lost: run --dry-run defaults to empty or zero"},
	} {
		if got := compare(released, edited(t, c.from, c.to)); !slices.Equal(got, []string{c.want}) {
			t.Errorf("%q for %q: got %q, want %q", c.to, c.from, got, c.want)
		}
	}
}

func TestAdditionsPass(t *testing.T) {
	released := edited(t, "", "")
	for from, to := range map[string]string{
		"paths:":          "paths:\n  /b: {post: {requestBody: {required: true}, responses: {}}}",
		"rev: {}":         "rev: {}, extra: {required: [name], properties: {name: {}}}",
		"[attr]":          "[]",
		"[ok, oom]":       "[ok, oom, timeout]",
		"[exit]":          "[exit, note]",
		"Flags:":          "Flags:\n      --new   more",
		"      --dir":     "  -d, --dir",
		"the current one": "where it was started",
	} {
		if got := compare(released, edited(t, from, to)); len(got) > 0 {
			t.Errorf("%q for %q: %q", to, from, got)
		}
	}
}
