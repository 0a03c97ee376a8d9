package differential_test

import (
	"archive/tar"
	"fmt"
	"net/http"
	"strings"

	"genie/internal/testbed"
)

func (g *generator) name(stem string) string {
	g.count++
	return fmt.Sprintf("%s%d", stem, g.count)
}

// withParameter adds NAME=VALUE to a reference, unless the value is empty.
func withParameter(reference, name, value string) string {
	switch {
	case value == "":
		return reference
	case strings.Contains(reference, "?"):
		return reference + "&" + name + "=" + value
	}
	return reference + "?" + name + "=" + value
}

// remote publishes files somewhere, and returns a reference to them.
func (g *generator) remote(name string, files testbed.Files) string {
	return pick(g, g.onForge, g.onForge, g.onForge, g.onGit, g.onGit, g.inArchive)(name, files)
}

// moving publishes a repository whose main moves on after the lock files are written.
func (g *generator) moving(name string, files testbed.Files) *repo {
	r := g.publish(name, files)
	g.moves = append(g.moves, r.advance)
	return r
}

// ref makes a branch or a tag, and returns its names.
func (g *generator) ref(r *repo) (short, full string) {
	switch g.IntN(4) {
	case 0:
		return "main", "refs/heads/main"
	case 1:
		r.Git("tag", "-m", "annotated", "v1.0", r.head)
		g.excuse(annotatedTag)
		return "v1.0", "refs/tags/v1.0"
	case 2:
		r.branch("refs/tags/light")
		return "light", "refs/tags/light"
	}
	branch := pick(g, "feature/x", "release-24.05", "cafe123")
	r.branch("refs/heads/" + branch)
	return branch, "refs/heads/" + branch
}

func (g *generator) onForge(name string, files testbed.Files) string {
	type forge struct{ repository, reference, host string }
	subgroup := forge{"gitlab.com/o/group/", "gitlab:o%2Fgroup/", ""}
	if nixMinor == 26 { // it decodes the slash too early
		subgroup = forge{"gitlab.com/group/", "gitlab:group/", ""}
	}
	f := pick(g,
		forge{"github.com/o/", "github:o/", ""},
		forge{"github.com/o/", "github:O/", ""},
		forge{"gitlab.com/o/", "gitlab:o/", ""},
		subgroup,
		forge{"git.sr.ht/~o/", "sourcehut:~o/", ""},
		forge{"git.example.test/o/", pick(g, "github:o/", "gitlab:o/"), "git.example.test"},
	)
	r := g.moving(f.repository+name, files)
	reference := f.reference + name
	switch g.IntN(5) {
	case 0:
		reference += pick(g, "/", "?rev=") + r.head
	case 1, 2:
		short, _ := g.ref(r)
		reference += pick(g, "/", "?ref=") + short
	}
	return withParameter(reference, "host", f.host)
}

func (g *generator) onGit(name string, files testbed.Files) string {
	r := g.moving(pick(g, "github.com/o/", "git.example.test/deep/er/")+name, files)
	reference := "git+" + r.url() + pick(g, "", ".git")
	switch g.IntN(6) {
	case 0:
		reference += "?rev=" + r.head
	case 1:
		reference += "?ref=main&rev=" + r.head
	case 2, 3:
		// Nix takes a short name for a branch's.
		_, full := g.ref(r)
		reference += "?ref=" + pick(g, full, strings.TrimPrefix(full, "refs/heads/"))
	}
	if nixMinor < 26 && !strings.Contains(reference, "ref=") { // Nix 2.8 takes the default branch to be master
		reference = withParameter(reference, "ref", "main")
	}
	if files[".gitmodules"] != "" || g.oneIn(8) {
		reference = withParameter(reference, "submodules", pick(g, "1", "1", "0", ""))
	}
	if nixMinor >= 26 {
		reference = withParameter(reference, "exportIgnore", pick(g, "1", "", "", "", "", ""))
	}
	return withParameter(reference, "shallow", pick(g, "1", "", "", ""))
}

func (g *generator) inArchive(name string, files testbed.Files) string {
	g.excuseBefore(26, undatedTarball)
	if g.oneIn(2) {
		format := pick(g, "tar", "tar.gz", "zip")
		r := g.publish("git.example.test/"+name, files)
		return g.serve(name+"."+format, r.Git("archive", "--format="+format, "--prefix=top/", "main"))
	}
	top := pick(g, "top/", "top/", "top/", "top/", "./top/", "")
	more := pick(g, nil,
		[]tar.Header{{Name: "empty/folder/", Typeflag: tar.TypeDir, Mode: 0o755}},
		[]tar.Header{{Name: "hard", Typeflag: tar.TypeLink, Linkname: top + "probe", Mode: 0o644}},
	)
	g.t.Logf("%s is packed under %q, with %d more entries", name, top, len(more))
	url := g.serve(name+".tar.gz", g.tarball(top, files, more...))
	if g.oneIn(3) {
		return g.channel(name, url)
	}
	return url
}

// channel is a URL that leads to the latest tarball, and names it as the one to lock.
func (g *generator) channel(name, tarball string) string {
	url := g.hub.FileURL("latest/" + name + ".tar.gz")
	g.hub.Handle(url, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", fmt.Sprintf(`<%s?rev=%040d&revCount=7>; rel="immutable"`, tarball, 1))
		http.Redirect(w, r, tarball, http.StatusFound)
	})
	return url
}
