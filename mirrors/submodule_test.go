package mirrors

import (
	"path/filepath"
	"testing"
)

func TestSubmoduleURLs(t *testing.T) {
	for _, c := range []struct{ parent, url, want string }{
		{"https://host.test/o/r.git", "../s.git", "https://host.test/o/s.git"},
		{"https://host.test/o/r/", "./s", "https://host.test/o/r/s"},
		{"git@github.com:o/r.git", "../../p/s", "https://github.com/p/s"},
		{"https://host.test/o/r", "ssh://git@gitlab.com/g/p/s.git", "https://gitlab.com/g/p/s.git"},
		{"https://host.test/o/r", "git://github.com/o/s", "https://github.com/o/s"},
		{"https://host.test/o/r", "git@host.test:o/s", "https://host.test/o/s"},
		{"https://host.test/o/r", "git@other.test:o/s", ""},
		{"https://host.test/o/r", "ssh://git@github.com:2222/o/s", ""},
		{"https://host.test/o/r", "ext::sh -c id", ""},
		{"/srv/git/r", "../s", ""},
	} {
		r, err := Submodule{url: c.url, parent: c.parent}.Remote()
		if r.String() != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%s in %s: %s, %v", c.url, c.parent, r, err)
		}
	}
}

func FuzzGitmodules(f *testing.F) {
	f.Add("submodule.a.path\n../x/./y\x00submodule.a.url\n../../../z\x00")
	f.Fuzz(func(t *testing.T, config string) {
		for _, sub := range parseGitmodules(config, "https://host.test/o/r", nil) {
			if !filepath.IsLocal(sub.Path) {
				t.Errorf("the path %q", sub.Path)
			}
			r, err := sub.Remote()
			if err == nil && sub.url[0] == '.' && r.origin != "https://host.test" {
				t.Errorf("%q leads to %s", sub.url, r)
			}
		}
	})
}
