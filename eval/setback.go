package eval

import (
	"context"
	"errors"
	"fmt"
	"time"

	"genie/eval/nix"
	"genie/internal/flakeref"
)

// setbackTime is how long a server that failed to give an input is not asked for it again.
const setbackTime = time.Minute

// setback is a server's failure to give an input, as it is remembered.
type setback struct {
	Reason, Detail string
	Missing, Late  bool
}

func (s *setback) Error() string { return s.Detail }

// placeUnlessFailing is [job.placeLocked], but for an input whose server has just failed.
func (j *job) placeUnlessFailing(ctx context.Context, k keptNode) (p placed, err error) {
	err = j.unlessFailing(ctx, fmt.Sprintf("%#v", nix.InputOf(k.Locked)), func() error {
		p, err = j.placeLocked(ctx, k)
		return err
	})
	return p, err
}

// unlessFailing calls get, unless the origin's server has just failed. It remembers one that does.
func (j *job) unlessFailing(ctx context.Context, origin string, get func() error) error {
	name := "setback " + origin
	if known, found := readHint[setback](ctx, j, name); found && !j.req.NoCache {
		return &known
	}
	began := time.Now()
	err := get()
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	u := explainUnprepared("", flakeref.Ref{}, err, context.Cause(ctx))
	// A job that has spent its time on other things must not speak against the server.
	hadTime := time.Since(began) > j.opts.PrepareTimeout/2
	if u.upstream && (ctx.Err() == nil || hadTime) {
		keepHint(ctx, j, name, setback{u.Reason, u.Detail, u.missing, u.late}, setbackTime)
	}
	return err
}
