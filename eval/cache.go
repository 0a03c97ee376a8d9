package eval

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"genie/internal/audit"
	"genie/mirrors"
	"genie/threads"
)

// maxCachedBytes of output are kept with a result. A longer one is evaluated again.
const maxCachedBytes = 256 << 10

// cached is a report as it is stored. The outputs are bytes, since they need not be UTF-8.
type cached struct {
	Report         Report
	Stdout, Stderr []byte
}

// cacheKey covers all that decides a result. origin is a commit, or a tree and what it knows of itself.
func (j job) cacheKey(origin string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "1 %q %q %q %q %q %q %d %t", origin, j.Source.Subdir, j.Attr, j.Apply, j.tier, j.nix.Version, j.limits.MemoryBytes, j.baseline))
	return fmt.Sprintf("%x", sum)
}

func (s Source) commitOrigin(id string) string {
	return fmt.Sprint(s.Remote.Canonical(), " ", strings.ToLower(id), " ", s.Git, s.Shallow)
}

// pinned is the origin of a source that cannot move, or "".
func (s Source) pinned() string {
	if !mirrors.IsCommitID(s.Rev) {
		return ""
	}
	return s.commitOrigin(s.Rev)
}

// lookUp returns nil if the evaluation has to run.
func (e *Evaluator) lookUp(ctx context.Context, j job, origin string) (*Report, error) {
	if j.Thread == "" || j.NoCache || origin == "" {
		return nil, nil
	}
	data, err := e.opts.Threads.Result(ctx, j.Thread, j.cacheKey(origin))
	var c cached
	if data == nil || json.Unmarshal(data, &c) != nil {
		return nil, err
	}
	c.Report.Cached, c.Report.Stdout, c.Report.Stderr = true, string(c.Stdout), string(c.Stderr)
	return &c.Report, nil
}

// repeatable reports whether another run would give the same. Anything that touched
// the network might not, and that includes locking a flake that has no lock file.
func repeatable(rep Report, r *run) bool {
	failedForLack := rep.Result.Exit != 0 && len(rep.Unprepared) > 0
	// A flake that forges these words only loses its place in the cache.
	passing := strings.Contains(rep.Stderr, "not writing modified lock file") || strings.Contains(rep.Stderr, "out of memory")
	return rep.Result.LimitHit == None && rep.Result.Exit <= 128 && !r.network.Used() && !failedForLack && !passing &&
		len(rep.Stdout)+len(rep.Stderr) <= maxCachedBytes
}

// keep adds a run to its thread's transcript and, if it would come out the same again, to its cache.
func (e *Evaluator) keep(ctx context.Context, j job, origin string, rep Report, r *run) error {
	if j.Thread == "" {
		return nil
	}
	text := fmt.Sprintf("%s: %s", describe(j.Request, rep), rep.Finding)
	if _, err := e.opts.Threads.Append(ctx, j.Thread, threads.Note{Kind: threads.Evaluation, Text: text}); err != nil && !errors.Is(err, threads.ErrFull) {
		return err
	}
	if !repeatable(rep, r) {
		return nil
	}
	data, err := json.Marshal(cached{rep, []byte(rep.Stdout), []byte(rep.Stderr)})
	if err != nil {
		return err
	}
	return e.opts.Threads.KeepResult(ctx, j.Thread, j.cacheKey(origin), data)
}

// describe names what was evaluated. It leaves out the apply expression, which may hold anything.
func describe(req Request, rep Report) string {
	source := req.Source.Remote.String() + req.Source.Dir + req.Source.Worktree
	if rep.Rev != "" {
		source += "?rev=" + rep.Rev
	}
	return fmt.Sprintf("%s#%.120s", source, req.Attr)
}

// tokenLike stands in for the refusal checks, which take longer to set up than an evaluation takes.
var tokenLike = regexp.MustCompile(`[A-Za-z0-9+/]{24,}`)

func (e *Evaluator) audit(ctx context.Context, req Request, rep Report, err error) {
	outcome, detail := string(rep.Result.LimitHit), fmt.Sprintf("exit %d, %s, %d ms", rep.Result.Exit, rep.Tier, rep.Usage.WallMS)
	switch {
	case err != nil && ctx.Err() != nil:
		outcome, detail = "cancelled", ""
	case err != nil:
		outcome, detail = "error", audit.Outcome(err)
	case rep.Cached:
		detail = fmt.Sprintf("exit %d, %s, cached", rep.Result.Exit, rep.Tier)
	}
	req.Attr = tokenLike.ReplaceAllString(req.Attr, "…")
	e.opts.Audit.Note(ctx, audit.Evaluation, describe(req, rep), outcome, detail)
}
