package mirrors

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"genie/internal/address"
	"genie/internal/fault"
)

// MaxURLBytes limits a repository's URL.
const MaxURLBytes = 1024

// Remote is a repository's URL that is safe to hand to git and to append to a rewrite's target.
type Remote struct {
	origin string // scheme://host[:port], in one spelling
	path   string // as spelled, with a leading slash and no trailing one
}

var (
	hostPattern = regexp.MustCompile(`^([a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?$`)
	// segmentPattern has no percent sign, so nothing is left for anyone to decode into a slash or a dot.
	segmentPattern = regexp.MustCompile(`^[A-Za-z0-9_.~+@=,-]+$`)
)

// defaultPorts has the schemes that are fetched.
var defaultPorts = map[string]string{"https": ":443", "http": ":80"}

// ParseRemote accepts an http or https URL with no credentials, query or escapes.
func ParseRemote(raw string) (Remote, error) {
	if len(raw) > MaxURLBytes {
		return Remote{}, fault.BadRequest.Errorf("the repository's URL is longer than %d bytes", MaxURLBytes)
	}
	r, err := parseRemote(raw)
	if err != nil {
		return Remote{}, fault.BadRequest.Errorf("the repository %q is refused: %w", Redact(raw), err)
	}
	return r, nil
}

func parseRemote(raw string) (Remote, error) {
	scheme, rest, _ := strings.Cut(raw, "://")
	scheme = strings.ToLower(scheme)
	defaultPort, known := defaultPorts[scheme]
	if !known {
		return Remote{}, errors.New("only https:// and http:// URLs are fetched")
	}
	host, path, _ := strings.Cut(strings.TrimRight(rest, "/"), "/")
	if strings.Contains(host, "@") {
		return Remote{}, errors.New("it has credentials in it; only public repositories are fetched")
	}
	host = strings.TrimSuffix(strings.ToLower(host), defaultPort)
	host = strings.TrimSuffix(host, ".")
	if host == "www.github.com" {
		host = "github.com"
	}
	if !hostPattern.MatchString(host) {
		return Remote{}, errors.New("its host name is malformed")
	}
	for segment := range strings.SplitSeq(path, "/") {
		onlyDots := strings.Trim(strings.TrimSuffix(segment, ".git"), ".") == ""
		if !segmentPattern.MatchString(segment) || onlyDots {
			return Remote{}, errors.New(
				`its path must be plain names, such as /owner/name, with no "..", "%", "?" or space`)
		}
	}
	r := Remote{origin: scheme + "://" + host, path: "/" + path}
	if r.foldsCase() && strings.Count(path, "/") != 1 {
		return Remote{}, errors.New(
			"a GitHub repository is https://github.com/owner/name; give a branch as github:owner/name/branch")
	}
	if r.origin == "https://gist.github.com" && strings.Count(path, "/") == 1 {
		// A gist's page has its owner's name before the id.
		_, id, _ := strings.Cut(path, "/")
		r.path = "/" + id
	}
	return r, nil
}

// Redact hides the credentials in what may be a URL.
func Redact(raw string) string { return address.Redact(raw) }

// String is the URL as it was spelled.
func (r Remote) String() string { return r.origin + r.path }

func (r Remote) foldsCase() bool { return r.origin == "https://github.com" }

// Canonical is the same for every spelling of one repository.
func (r Remote) Canonical() string {
	path := r.path
	if r.foldsCase() {
		path = strings.ToLower(path)
	}
	return r.origin + strings.TrimSuffix(path, ".git")
}

// key names the mirror's folder. It is a hash so that no stranger's text is in a path.
func (r Remote) key() string {
	sum := sha256.Sum256([]byte(r.Canonical()))
	return fmt.Sprintf("%x.git", sum[:16])
}
