package eval

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"genie/internal/flakeref"
	"genie/internal/testbed"
)

// everyNixReads has the kinds of reference in Nix's manual. None of them is fetched.
var everyNixReads = strings.Fields(fillSource(`
	nixpkgs nixpkgs/nixos-unstable nixpkgs/REV nixpkgs/nixos-unstable/REV flake:nixpkgs sub/dir flake:a/b?dir=c
	github:o/r github:o/r/nixos-20.09 github:o/r/pull/357207/head github:o/r/REV github:o/r?dir=blender
	github:o/r?host=hub.test github:o/r?ref=a/b github:o/r?rev=REV github:o/r/ github:o/r?submodules=1
	gitlab:o/r gitlab:o/r/master gitlab:o/r/REV gitlab:o/r?host=lab.test
	sourcehut:~o/r sourcehut:~o/r/main sourcehut:~o/r?host=hut.test sourcehut:~o/r/REV?host=hg.hut.test
	git+https://h.test/o/r git+https://h.test/o/r?ref=master git+https://h.test/o/r?ref=master&rev=REV
	git+https://h.test/o/r?ref=refs/tags/0.18.0 git+https://h.test/r?dir=flake1 git+https://h.test/r?shallow=1
	git+https://h.test/r?submodules=1&lfs=1&allRefs=1&exportIgnore=1 git+https://h.test/r?submodules=true&z=1&a=2
	git+http://h.test:80/c++/ git+ssh://git@h.test/o/r?ref=v1.2.3 git://h.test/o/r?ref=unstable&rev=REV
	git+file:///absent/repo hg+https://h.test/r?ref=a hg+ssh://h.test/r?rev=REV
	https://h.test/archive/master.tar.gz https://h.test/a.zip?dir=d https://h.test/a%20b.tar.zst?b=c%2Fd&a=1
	file:///absent/a.tar path:/absent/dir path:/absent?rev=REV&revCount=3&lastModified=4`))

// newNixReads are refused or misread by an older Nix.
var newNixReads = strings.Fields(fillSource(`
	tarball+https://h.test/latest tarball+file:///absent/a file+https://h.test/a.tar.gz file+file:///absent/a
	https://h.test/latest https://h.test/f/*.tar.gz https://[::1]:8/a.tgz https://H.test
	https://h.test/a.tar?rev=REV&revCount=3&lastModified=4&narHash=HASH&name=n&unpack=1&x=1&x=2
	github:o/r?ref=1.0+b github:o/r/a%2Fb github:o/r/REV?narHash=HASH git+https://h.test/r?narHash=HASH
	git+https://h.test/r?ref=1.0+b&dir=a%20b git+git://h.test/r
	path: file:// path:sub/dir path:../parent path:./a//b/ path:/a%20b
	gitlab:g%2Fs/r path:/absent?dir=d /absent/dir /absent/Ûñî©ôδ€?dir=d`))

// Whichever Nix wrote a lock file, it is not stale for the flake.nix that it was made from.
func TestWhatNixWritesOfAReferenceDoesNotDiffer(t *testing.T) {
	t.Parallel()
	plain := testbed.NewNix(t)
	file := filepath.Join(t.TempDir(), "registry.json")
	for i, text := range everyNixReads {
		// A registry spells a reference as a lock file does, and adding to one fetches nothing.
		plain.Run("registry", "add", "--registry", file, fmt.Sprintf("name%d", i), text)
	}
	data, err := os.ReadFile(file)
	testbed.Check(t, err)
	var registry struct{ Flakes []struct{ To flakeref.Ref } }
	testbed.Check(t, json.Unmarshal(data, &registry))
	for i, text := range everyNixReads {
		ref, err := flakeref.Parse(text, true)
		if written := registry.Flakes[i].To; err != nil || ref.Differs(written) {
			t.Errorf("%s: %#v, %v; Nix wrote %#v", text, ref, err, written)
		}
	}
	if strings.Contains(plain.Run("--version"), " 2.34") {
		wantReadAndPrintedAsNix(t, plain)
	}
}

func wantReadAndPrintedAsNix(t *testing.T, plain testbed.Nix) {
	t.Helper()
	texts := append(append([]string{"/absent/a b"}, everyNixReads...), newNixReads...)
	const read = `map (text: rec { ref = builtins.parseFlakeRef text; printed = builtins.flakeRefToString ref; })`
	list := strings.ReplaceAll(testbed.JSON(texts), "\n", "")
	output := plain.Run("eval", "--json", "--expr", fmt.Sprintf("%s (builtins.fromJSON ''%s'')", read, list))
	var answers []struct {
		Ref     flakeref.Ref
		Printed string
	}
	testbed.Check(t, json.Unmarshal([]byte(output), &answers))
	for i, text := range texts {
		ref, err := flakeref.Parse(text, true)
		if ref != answers[i].Ref || err != nil {
			t.Errorf("%s: %#v, %v; Nix reads %#v", text, ref, err, answers[i].Ref)
		}
		if ref.String() != answers[i].Printed {
			t.Errorf("%s: %s; Nix prints %s", text, ref, answers[i].Printed)
		}
	}
}
