package mirrors

import (
	"errors"
	"regexp"

	"genie/internal/fault"
)

// What git says when a forge turns it away.
var (
	tooManyRequests = regexp.MustCompile(`(error:|HTTP) 429\b`)
	// rateLimit is in the text of an answer, which git passes on if it is plain.
	rateLimit = regexp.MustCompile(`(?im)^remote: .*rate limit`)
	blocked   = regexp.MustCompile(`(error:|HTTP) 451\b`)
	forbidden = regexp.MustCompile(`(error:|HTTP) 403\b`)
	// noRepository includes a demand for a password, which is GitHub's answer for a name that it does not know.
	noRepository = regexp.MustCompile(
		`(?i)repository .*not found|could not read Username|not appear to be a git repo|not exported|error: 40[14]`)
	otherAlgorithm = regexp.MustCompile(`mismatched algorithms|expected sha/ref, got '[0-9a-f]{40} `)
)

// What upstream has said that it lacks. Their words are part of the messages that wrap them.
var (
	ErrNoRepository = errors.New("not found")
	ErrNoRevision   = errors.New("no branch, tag or commit")
)

// explain rewords git's complaint about a repository that cannot be had.
func (m *Mirror) explain(err error) error {
	switch {
	case gitSaid(err, tooManyRequests), gitSaid(err, rateLimit):
		return fault.Limit.Errorf("the forge of %s says that this worker is over its rate limit; try again later",
			m.remote)
	case gitSaid(err, blocked):
		return fault.BadRequest.Errorf(
			"the forge withholds %s for legal reasons (HTTP 451); use another copy of the repository", m.remote)
	case gitSaid(err, forbidden):
		return fault.BadRequest.Errorf("the forge refuses access to %s (HTTP 403): it is not public, "+
			"or this worker is over the forge's rate limit; check its name, or try again later", m.remote)
	case gitSaid(err, noRepository):
		return fault.BadRequest.Errorf("the repository %s was %w, or is not public; check its name",
			m.remote, ErrNoRepository)
	case gitSaid(err, otherAlgorithm):
		return m.usesSHA256()
	default:
		return err
	}
}

const onlySHA1 = "only SHA-1 repositories are mirrored; use a SHA-1 copy, a tarball or the files themselves"

func (m *Mirror) usesSHA256() error {
	return fault.BadRequest.Errorf("%s is a SHA-256 repository, and %s", m.remote, onlySHA1)
}
