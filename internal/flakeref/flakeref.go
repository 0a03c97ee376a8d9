// Package flakeref reads and prints flake references as Nix 2.34 does. It opens no file and no
// connection, and what it accepts is only well formed: whether to fetch it is for the caller to judge.
package flakeref

import (
	"regexp"
	"strconv"
	"strings"

	"genie/internal/address"
)

// Ref is a flake reference, as the "original" or "locked" part of a node in flake.lock spells it.
type Ref struct {
	// Type is indirect, github, gitlab, sourcehut, git, tarball, file, path or hg.
	Type    string `json:"type,omitempty"`
	ID      string `json:"id,omitempty"` // a name in the registry
	Host    string `json:"host,omitempty"`
	Owner   string `json:"owner,omitempty"`
	Repo    string `json:"repo,omitempty"`
	URL     string `json:"url,omitempty"`
	Path    string `json:"path,omitempty"`
	Ref     string `json:"ref,omitempty"`
	Rev     string `json:"rev,omitempty"`
	Dir     string `json:"dir,omitempty"`
	NarHash string `json:"narHash,omitempty"`

	LastModified int64 `json:"lastModified,omitempty"`
	RevCount     int64 `json:"revCount,omitempty"`

	Submodules   bool `json:"submodules,omitempty"`
	Shallow      bool `json:"shallow,omitempty"`
	LFS          bool `json:"lfs,omitempty"`
	ExportIgnore bool `json:"exportIgnore,omitempty"`
	AllRefs      bool `json:"allRefs,omitempty"`
}

// String is the URL that Nix prints, with credentials hidden. As in Nix, it leaves some attributes out.
func (r Ref) String() string {
	u := link{scheme: r.Type, query: parameters{}}
	switch r.Type {
	case "indirect":
		u.scheme = "flake"
		u.path = nonEmpty([]string{r.ID, r.Ref, r.Rev})
	case "github", "gitlab", "sourcehut":
		u.path = nonEmpty([]string{r.Owner, r.Repo, r.Ref, r.Rev})
		u.query.set("host", r.Host)
		u.query.set("narHash", r.NarHash)
	case "path":
		u.path = strings.Split(r.Path, "/")
		u.query.set("narHash", r.NarHash)
		u.query.set("rev", r.Rev)
		u.query.setNumber("revCount", r.RevCount)
		u.query.setNumber("lastModified", r.LastModified)
	default:
		var err error
		if u, err = parseLink(sshOfSCP(r.URL)); err != nil {
			// A stranger's lock file can hold anything.
			return escape(r.Type, "") + ":" + escape(address.Redact(r.URL), ":@/?=&*")
		}
		r.describeFetch(&u)
	}
	u.query.set("dir", r.Dir)
	u.hideCredentials()
	return u.String()
}

var secretParameter = regexp.MustCompile(`(?i)token|secret|password|signature`)

// hideCredentials keeps the user of an ssh URL, such as git, which is no secret.
func (u *link) hideCredentials() {
	user, host, ok := strings.Cut(u.authority, "@")
	if ok && (!strings.HasSuffix(u.scheme, "ssh") || strings.Contains(user, ":")) {
		u.authority = "//***@" + host
	}
	for name := range u.query {
		if secretParameter.MatchString(name) {
			u.query[name] = "hidden"
		}
	}
}

// describeFetch adds to r's own URL what says how it is fetched.
func (r Ref) describeFetch(u *link) {
	if r.Type != "git" && r.Type != "hg" {
		u.query.set("narHash", r.NarHash)
		return
	}
	if u.scheme != "git" {
		u.scheme = r.Type + "+" + u.scheme
	}
	u.query.set("ref", r.Ref)
	u.query.set("rev", r.Rev)
	u.query.setFlag("shallow", r.Shallow)
	u.query.setFlag("lfs", r.LFS)
	u.query.setFlag("submodules", r.Submodules)
	u.query.setFlag("exportIgnore", r.ExportIgnore)
}

// parameters are a URL's query, unescaped.
type parameters map[string]string

func (p parameters) set(name, value string) {
	if value != "" {
		p[name] = value
	}
}

func (p parameters) setNumber(name string, n int64) {
	if n != 0 {
		p[name] = strconv.FormatInt(n, 10)
	}
}

func (p parameters) setFlag(name string, on bool) {
	if on {
		p[name] = "1"
	}
}

// take removes a parameter that is meant for Nix rather than for the server.
func (p parameters) take(name string) string {
	value := p[name]
	delete(p, name)
	return value
}
