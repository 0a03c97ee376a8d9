package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
)

const (
	// maxFetches is how many of the code's own fetches the worker makes for one evaluation. Nix makes the rest.
	maxFetches = 100
	// fetchPatience times its timeout is how long an evaluation waits for them after one run. So a
	// request with a short timeout is still answered soon.
	fetchPatience = 5
)

// fetch is something that the code fetches while it is evaluated, and what the worker has done about it.
type fetch struct {
	nix.Miss
	got    nix.Fetched // zero if it is left to Nix
	shared bool        // any thread's evaluation of the source may start with it
	err    error
}

func (f *fetch) supplied() bool { return f.got.Dir != "" }

// supplyFetches makes the fetches that a run has missed, and reports whether Nix now has anything new.
//
// No error has the hash that the code gave. So Nix is given what the origin really holds, and compares for itself.
func (j *job) supplyFetches(ctx context.Context, p plan, s *sources, misses []string) (supplied bool, err error) {
	var due []*fetch
	for _, text := range misses {
		miss, found := nix.ParseMiss(text)
		isInput := func(u Unprepared) bool { return u.source != "" && strings.Contains(text, u.source) }
		if !found || slices.ContainsFunc(s.unprepared, isInput) {
			continue
		}
		if f := s.nextTry(miss, due); f != nil {
			due = append(due, f)
		}
	}
	ctx, done := j.preparing(ctx)
	defer done()
	ctx, cancel := context.WithTimeoutCause(ctx, min(p.Timeout, j.opts.PrepareTimeout)*fetchPatience, j.errLate())
	defer cancel()
	sideBySide(due, func(f *fetch) { f.got, f.err = j.makeFetch(ctx, s, f.Miss) })
	for _, f := range due {
		if fault.DiskFull(f.err) {
			return false, f.err
		}
		supplied = supplied || f.supplied()
		f.shared = s.mayShare(p, f)
	}
	if supplied {
		j.rememberFetches(ctx, p, s)
	}
	return supplied, nil
}

// nextTry is nil if there is nothing more to try for a miss. The store path comes first, since a pack
// takes as much room again.
func (s *sources) nextTry(miss nix.Miss, due []*fetch) *fetch {
	f := s.fetchOf(miss.Fetch)
	switch {
	case f == nil && len(s.fetches) < maxFetches:
		f = &fetch{Miss: miss}
		s.fetches = append(s.fetches, f)
		return f
	case f != nil && f.supplied() && !f.NeedsPack && f.Type == nix.TarballFetch && !slices.Contains(due, f):
		f.NeedsPack = true
		return f
	}
	return nil
}

func (s *sources) fetchOf(wanted nix.Fetch) *fetch {
	if i := slices.IndexFunc(s.fetches, func(f *fetch) bool { return f.Fetch == wanted }); i >= 0 {
		return s.fetches[i]
	}
	return nil
}

// withdrawDisputed leaves to Nix a fetch whose hash it has found wrong, and reports whether there was one.
// The worker's copy may be an hour old, or come from a mirror, and Nix's word must be about the real thing.
func (j *job) withdrawDisputed(ctx context.Context, s *sources, ev evidence) (withdrawn bool) {
	for _, f := range s.fetches {
		if !f.supplied() || !ev.failed() || !f.IsDisputedIn(ev.Error.Message+ev.Stdout) {
			continue
		}
		// With no way to the server, Nix would only say that instead.
		if j.inputs.Refusal(ctx, nix.Input{Type: nix.FileFetch, URL: f.URL}) == nil {
			f.got, withdrawn = nix.Fetched{}, true
		}
	}
	return withdrawn
}

// fetched is what Nix is shown, in an order that does not depend on how it was learned.
func (s *sources) fetched() []nix.Fetched {
	var all []nix.Fetched
	for _, f := range s.fetches {
		if f.supplied() {
			all = append(all, f.got)
		}
	}
	slices.SortFunc(all, func(a, b nix.Fetched) int { return cmp.Compare(fmt.Sprint(a.Fetch), fmt.Sprint(b.Fetch)) })
	return all
}

// mayHaveMoved reports whether Nix has been given what a URL holds today, for code that need not give a hash.
func (s *sources) mayHaveMoved(q nix.Question) bool {
	return !q.IsOfFlake() && slices.ContainsFunc(s.fetches, func(f *fetch) bool {
		_, isCommit := f.Commit()
		return f.supplied() && f.NeedsPack && !isCommit
	})
}

// errImmutable is a download to which Nix would add what the server says of it.
var errImmutable = errors.New("its server names another URL for it")

// makeFetch asks no server that the sandbox could not have reached, and none that has just failed.
func (j *job) makeFetch(ctx context.Context, s *sources, miss nix.Miss) (got nix.Fetched, err error) {
	got, err = j.takeFetch(ctx, j.inputs.AtHand(), s, knownFetch{Miss: miss})
	if !errors.Is(err, inputs.ErrNotAtHand) {
		return got, err
	}
	origin, isCommit := miss.Commit()
	if !isCommit {
		origin = nix.Input{Type: miss.Type, URL: miss.URL}
	}
	if err := j.inputs.Refusal(ctx, origin); err != nil {
		return nix.Fetched{}, err
	}
	err = j.unlessFailing(ctx, fmt.Sprintf("%#v", miss.Fetch), func() error {
		got, err = j.takeFetch(ctx, j.inputs, s, knownFetch{Miss: miss})
		return err
	})
	return got, err
}
