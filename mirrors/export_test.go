package mirrors

import (
	"maps"
	"testing"

	"genie/internal/testbed"
)

func TestExportStyles(t *testing.T) {
	b := newBed(t)
	const attributes = "hidden export-ignore\ndos eol=crlf\n"
	id := b.forge.Repo(t, "o/r").Commit(testbed.Files{".gitattributes": attributes, "hidden": "h", "dos": "a\n"})
	b.mustCommit("o/r", id)
	m := b.lease("o/r")
	defer m.Release()
	for style, want := range map[Style]map[string]string{
		Archive: {".gitattributes": attributes, "dos": "a\r\n"},
		Raw:     {".gitattributes": attributes, "dos": "a\n", "hidden": "h"},
	} {
		if got := export(t, m, id, style, nil); !maps.Equal(got, want) {
			t.Errorf("%s: %q", style, got)
		}
	}
}
