package eval

import (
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
	req, err := readLaunch(r)
	if err != nil {
		return Request{}, fault.BadRequest.Errorf("bad launch: %w", err)
	}
	return req, nil
}

func readLaunch(r io.Reader) (Request, error) {
	var l launch
	if err := textfile.ReadJSON(r, MaxLaunchBytes, &l); err != nil {
		return Request{}, err
	}
	trusted, secrets := strings.ToLower(l.Request.Trusted), strings.ToLower(l.Request.Secrets)
	switch {
	case trusted != "" && trusted != "yes" && trusted != "no":
		return Request{}, fmt.Errorf(`trusted is %.40q; it must be "yes" or "no"`, trusted)
	case secrets == "stub":
		return Request{}, errors.New(`secrets "stub" is not supported; use "none"`)
	case secrets != "" && secrets != "none":
		return Request{}, fmt.Errorf(`secrets is %.40q; it must be "none"`, secrets)
	}
	source, err := l.source()
	if err != nil {
		return Request{}, err
	}
	req := Request{
		Source: source, Attr: l.Request.Attr, Apply: l.Request.Apply,
		Thread: l.Thread, SenderTier: l.SenderTier, Trusted: trusted == "yes",
	}
	return req, req.check()
}

func (l launch) source() (Source, error) {
	r := l.Request
	switch {
	case r.WorktreeSubdir != "" && (r.Repo != "" || r.Rev != ""):
		return Source{}, errors.New("give worktreeSubdir or repo and rev, not both")
	case r.WorktreeSubdir != "":
		return Source{Worktree: r.WorktreeSubdir}, nil
	case r.Repo == "":
		return Source{}, errors.New("request needs repo and rev, or worktreeSubdir")
	case r.Rev == "":
		return Source{}, errors.New(`request needs rev: a commit, branch or tag, or "HEAD" for the default branch`)
	}
	source, err := ParseRepository(r.Repo)
	if err != nil {
		return Source{}, err
	}
	if source.Rev != "" {
		return Source{}, errors.New("repo names a revision; give it in rev alone")
	}
	source.Rev = r.Rev
	return source, nil
}
