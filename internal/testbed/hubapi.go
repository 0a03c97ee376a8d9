package testbed

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // the flaw was mended in Go 1.6.3
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// call is one request about a repository.
type call struct {
	http.ResponseWriter
	request *http.Request
	repo    Repo
	detail  string // what the route found in the URL
}

// hubRoutes match a path and its query. Their groups are the repository and the detail.
var hubRoutes = []struct {
	pattern *regexp.Regexp
	answer  func(call)
}{
	{regexp.MustCompile(`^(?:/api/v3)?/repos/([^/]+/[^/]+)/commits/(.+)$`), call.gitHubCommit},
	{regexp.MustCompile(`^(?:/api/v3)?/repos/([^/]+/[^/]+)/tarball/(.+)$`), call.archive},
	{regexp.MustCompile(`^/api/v4/projects/(.+)/repository/commits\?ref_name=(.+)$`), call.gitLabCommits},
	{regexp.MustCompile(`^/api/v4/projects/(.+)/repository/archive\.tar\.gz\?sha=(.+)$`), call.archive},
	{regexp.MustCompile(`^/(.+)/archive/(.+)\.tar\.gz$`), call.archive},
	{regexp.MustCompile(`^/(.+)/(HEAD)$`), call.head},
	{regexp.MustCompile(`^/(.+)/(info/refs)$`), call.refs},
	{regexp.MustCompile(`^/(.+)/(info/refs|git-upload-pack)(?:\?service=git-upload-pack)?$`), call.smartGit},
}

func (h *Hub) serve(w http.ResponseWriter, r *http.Request) {
	place := h.place(r.Host + r.URL.Path)
	if page, found := h.pages.Load(place); found {
		page.(http.HandlerFunc)(w, r)
		return
	}
	host, rest, _ := strings.Cut(place, "/")
	target := strings.TrimSuffix("/"+rest+"?"+r.URL.RawQuery, "?")
	for _, route := range hubRoutes {
		match := route.pattern.FindStringSubmatch(target)
		if match == nil {
			continue
		}
		// As on the real forges, a name may be in any case and end in .git.
		name := strings.ToLower(strings.TrimSuffix(match[1], ".git"))
		dir := filepath.Join(h.dir, strings.TrimPrefix(host, "api."), name)
		if _, err := os.Stat(dir); err == nil {
			route.answer(call{w, r, Repo{h.tb, dir}, match[2]})
			return
		}
	}
	http.NotFound(w, r)
}

// git answers with what git prints, or with 404 if it fails.
func (c call) git(args ...string) {
	out, err := GitCommand(c.repo.tb, c.repo.Dir, args...).Output()
	if err != nil {
		http.NotFound(c, c.request)
		return
	}
	_, _ = c.Write(out) // the client is the one to report a broken connection
}

func (c call) commit(format string) {
	c.git("log", "-1", "--format="+format, "--end-of-options", c.detail, "--")
}

func (c call) gitHubCommit()  { c.commit(`{"sha":"%H","commit":{"tree":{"sha":"%T"}}}`) }
func (c call) gitLabCommits() { c.commit(`[{"id":"%H"}]`) }

func (c call) archive() {
	top := fmt.Sprintf("--prefix=%s-%s/", path.Base(c.repo.Dir), path.Base(c.detail))
	c.git("archive", "--format=tar.gz", top, "--end-of-options", c.detail)
}

// head and refs are the files of git's dumb protocol, which Nix reads on sourcehut.
func (c call) head() { http.ServeFile(c, c.request, filepath.Join(c.repo.Dir, "HEAD")) }
func (c call) refs() { c.git("ls-remote", ".", "refs/*") }

func (c call) smartGit() {
	git, err := exec.LookPath("git")
	if err != nil {
		http.Error(c, err.Error(), http.StatusInternalServerError)
		return
	}
	r := c.request
	body, _ := io.ReadAll(r.Body) // a client that hangs up gets nothing anyway
	// CGI takes no chunked body.
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	r.URL.Path = "/" + c.detail
	backend := cgi.Handler{
		Path:   git,
		Args:   []string{"http-backend"},
		Env:    []string{"GIT_PROJECT_ROOT=" + c.repo.Dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
		Stderr: io.Discard,
		Logger: quiet,
	}
	backend.ServeHTTP(c, r)
}
