package eval

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/testbed"
)

func TestTargets(t *testing.T) {
	t.Chdir(testbed.Write(t, t.TempDir(), testbed.Files{"local/dir/flake.nix": ""}))
	for target, want := range map[string]string{
		"local/dir#a":                          "local/dir||||false",
		".?dir=sub/#a":                         ".|||sub|false",
		"o/r#a":                                "|https://github.com/o/r|||false",
		"github:o/r/feature/x?dir=d#a":         "|https://github.com/o/r|feature/x|d|false",
		"gitlab:group%2Fsub/r#a":               "|https://gitlab.com/group/sub/r|||false",
		"sourcehut:~o/r/v1#a":                  "|https://git.sr.ht/~o/r|v1||false",
		"https://github.com/o/r#a":             "|https://github.com/o/r|||false",
		"https://host.test/r.git?ref=dev#a":    "|https://host.test/r.git|dev||true",
		"git+https://github.com/o/r?ref=dev#a": "|https://github.com/o/r|dev||true",
	} {
		s, attr, err := ParseTarget(target)
		got := fmt.Sprintf("%s|%s|%s|%s|%t", s.Dir, s.Remote, s.Rev, s.Subdir, s.Git)
		if got != want || attr != "a" || err != nil {
			t.Errorf("%s: %s, %q, %v", target, got, attr, err)
		}
	}
	for _, target := range []string{
		"o/r",
		"#a",
		"github:o#a",
		"o/r?dir=../x#a",
		"o/r?narHash=x#a",
		".?ref=main#a",
		"https://h.test/a.tar.gz#a",
		"git@h.test:o/r#a",
	} {
		_, _, err := ParseTarget(target)
		testbed.WantError(t, err, fault.BadRequest)
	}
}

func FuzzTargetIsRefusedOrHarmless(f *testing.F) {
	for _, seed := range []string{
		`o/r#a."b.c"`,
		"github:o/r/v1?dir=sub#-x",
		"git+https://h.test/r?ref=--x&shallow=1#a",
		"sourcehut:~o/r#a%20b",
		"path:./x?dir=y#a#b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		s, attr, err := ParseTarget(target)
		if err != nil {
			testbed.WantError(t, err, fault.BadRequest)
			return
		}
		req := Request{Source: s, Attr: attr}
		if err := req.check(); err != nil {
			testbed.WantError(t, err, fault.BadRequest)
			return
		}
		badRemote := s.Dir == "" && !strings.HasPrefix(s.Remote.String(), "http")
		if strings.HasPrefix(s.Rev, "-") || !filepath.IsLocal("./"+s.Subdir) || badRemote {
			t.Errorf("accepted %+v", s)
		}
		// Whatever the attribute, Nix gets it whole, as the fragment of one argument.
		spec, err := nix.Nix{}.Spec(nix.Evaluation{
			Question: nix.NewQuestion(attr, ""), Self: nix.Self{Subdir: s.Subdir},
		})
		testbed.Check(t, err)
		if attr == nix.Checks {
			return
		}
		if ref, err := url.Parse(spec.Argv[2]); err != nil || ref.Fragment != attr {
			t.Errorf("%q became %q", attr, spec.Argv)
		}
	})
}
