package eval

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/threads"
)

// MaxLaunchBytes leaves room for the longest apply expression with every character escaped.
const MaxLaunchBytes = 512 << 10

// launch is a request as root spells it.
type launch struct {
	Thread     string       `json:"thread"`
	SenderTier threads.Tier `json:"sender_tier"`
	Request    struct {
		Repo           string `json:"repo"`
		Rev            string `json:"rev"`
		WorktreeSubdir string `json:"worktreeSubdir"`
		Attr           string `json:"attr"`
		Apply          string `json:"apply"`
		Trusted        string `json:"trusted"`
		Secrets        string `json:"secrets"`
	} `json:"request"`
}

// ReadLaunch reads and checks a launch. It cannot name a directory on the host, or raise a limit.
func ReadLaunch(r io.Reader) (Request, error) {
	var l launch
	var req Request
	err := textfile.ReadJSON(r, MaxLaunchBytes, &l)
	if err == nil {
		req, err = l.request()
	}
	if err = cmp.Or(err, req.check()); err != nil {
		return Request{}, fault.BadRequest.Errorf("bad launch: %w", err)
	}
	return req, nil
}

func (l launch) request() (req Request, err error) {
	r := l.Request
	r.Trusted, r.Secrets = strings.ToLower(r.Trusted), strings.ToLower(r.Secrets)
	req = Request{Attr: r.Attr, Apply: r.Apply, Thread: l.Thread, SenderTier: l.SenderTier, Trusted: r.Trusted == "yes"}
	switch {
	case r.Trusted != "" && r.Trusted != "yes" && r.Trusted != "no":
		return req, fmt.Errorf(`trusted is %.40q; it must be "yes" or "no"`, r.Trusted)
	case r.Secrets == "stub":
		return req, errors.New(`secrets "stub" is not supported; use "none"`)
	case r.Secrets != "" && r.Secrets != "none":
		return req, fmt.Errorf(`secrets is %.40q; it must be "none"`, r.Secrets)
	case r.WorktreeSubdir != "" && (r.Repo != "" || r.Rev != ""):
		return req, errors.New("give worktreeSubdir or repo and rev, not both")
	case r.WorktreeSubdir != "":
		req.Source.Worktree = r.WorktreeSubdir
		return req, nil
	case r.Repo == "":
		return req, errors.New("request needs repo and rev, or worktreeSubdir")
	case r.Rev == "":
		return req, errors.New(`request needs rev: a commit, branch or tag, or "HEAD" for the default branch`)
	}
	if req.Source, err = ParseRepository(r.Repo); err != nil {
		return req, err
	}
	if req.Source.Rev != "" {
		return req, errors.New("repo names a revision; give it in rev alone")
	}
	req.Source.Rev = r.Rev
	return req, nil
}
