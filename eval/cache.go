package eval

import (
	"context"
	"encoding/json"
	"strings"

	"genie/threads"
)

// A result is evaluated again if it has more output than maxCachedBytes, or with its trace takes maxStoredBytes.
const maxCachedBytes, maxStoredBytes = 256 << 10, 512 << 10

// cached is a report as it is stored. The outputs are bytes, since they need not be UTF-8.
type cached struct {
	Report         Report
	Stdout, Stderr []byte
	WholeTrace     []Frame
	Outcome        threads.Outcome
}

// lookUp finds the report of an earlier evaluation of the same plan in the same thread.
func (j *job) lookUp(ctx context.Context, p plan) (_ Report, found bool, err error) {
	if j.req.Thread == "" || j.req.NoCache {
		return Report{}, false, nil
	}
	key := p.hash()
	if key == j.missed {
		return Report{}, false, nil
	}
	j.missed = key
	data, err := j.opts.Threads.Result(ctx, j.req.Thread, key)
	if err != nil || data == nil {
		return Report{}, false, err
	}
	var c cached
	if err := json.Unmarshal(data, &c); err != nil {
		return Report{}, false, nil // a new run replaces it
	}
	rep := c.Report
	rep.Cached = true
	rep.Stdout, rep.Stderr = string(c.Stdout), string(c.Stderr)
	rep.WholeTrace = c.WholeTrace
	return rep, true, j.recordAgain(ctx, rep, c.Outcome)
}

// recordAgain adds a cached success to the transcript if its question has failed since, as when an edit is undone.
// No other cached result changes what the transcript shows, so no other is written.
func (j *job) recordAgain(ctx context.Context, rep Report, outcome threads.Outcome) error {
	if !outcome.OK || j.req.noFollowUp {
		return nil
	}
	failed, err := j.opts.Threads.StandsFailed(ctx, j.req.Thread, outcome.Question)
	if err != nil || !failed {
		return err
	}
	outcome.Bisecting = false // the first run may have been
	return j.opts.Threads.Record(ctx, j.req.Thread, threads.Evaluated{Text: j.told(rep), Outcome: outcome})
}

// told is an evaluation's text in the transcript: the finding, and below it any failure.
func (j *job) told(rep Report) string {
	text := describe(j.req, rep) + ": " + rep.Finding
	if rep.Failure != nil && rep.Failure.Message != rep.Finding {
		text += "\n" + rep.Failure.String()
	}
	return text
}

// keep adds a report to its thread's transcript and, if it would come out the same again, to its cache.
func (j *job) keep(ctx context.Context, p plan, ev evidence, rep Report) error {
	if j.req.Thread == "" {
		return nil
	}
	e := threads.Evaluated{Text: j.told(rep), Outcome: j.outcome(p, ev, rep)}
	if repeatable(ev) && !p.readsTheClock() && len(rep.Stdout)+len(rep.Stderr) <= maxCachedBytes {
		data, err := json.Marshal(cached{rep, []byte(rep.Stdout), []byte(rep.Stderr), rep.WholeTrace, e.Outcome})
		if err != nil {
			return err
		}
		if len(data) <= maxStoredBytes {
			e.Key, e.Result = p.hash(), data
		}
	}
	return j.opts.Threads.Record(ctx, j.req.Thread, e)
}

// repeatable reports whether another run would give the same.
func repeatable(ev evidence) bool {
	cutShort := classify(ev) != None || ev.signal() != 0 || ev.LostTrace
	failedForLackOfAnInput := ev.failed() && len(ev.Unprepared) > 0
	// A flake that forges these words only loses its place in the cache.
	lockedByNix := strings.Contains(ev.Stderr, "not writing modified lock file of flake")
	allocationFailed := strings.Contains(ev.Stderr, "out of memory")
	return !ev.UsedNetwork && !cutShort && !failedForLackOfAnInput && !lockedByNix && !allocationFailed
}

// readsTheClock looks only at the request's own text. A source's files may do so too, unnoticed.
func (p plan) readsTheClock() bool { return !p.Question.IsOfFlake() && p.mentions("currentTime") }
