package mirrors

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/quotas"
)

const (
	// refusalTime is how long a repository that was over the cap is not downloaded again.
	refusalTime = time.Hour
	// meterInterval bounds how long downloaded bytes go uncharged. For a download
	// that has stalled it is a tenth of the stall so far, up to stalledMeterInterval.
	meterInterval        = 20 * time.Millisecond
	stalledMeterInterval = 250 * time.Millisecond
)

// ErrTooLarge means that a repository is over the cap.
var ErrTooLarge = errors.New("over the cap for one repository")

// hitFileLimit is git reporting EFBIG. A server that forges it only has its own repository refused.
var hitFileLimit = regexp.MustCompile(`File too large`)

// transfer is one clone or fetch into a draft.
type transfer struct {
	run     gitRun
	commits []string // none for a clone
	// borrow has the draft use the mirror's objects, so that only what is new is sent.
	borrow bool
	// keep is called with the draft once it is whole.
	keep func(*quotas.Draft) error
}

func (t transfer) isClone() bool { return len(t.commits) == 0 }

// wanted names what is fetched, in the audit record and in a remembered refusal.
func (t transfer) wanted() string {
	if t.isClone() {
		return "all"
	}
	return strings.Join(t.commits, " ")
}

// download runs a transfer into a new draft, under the cap and the quota.
func (m *Mirror) download(ctx context.Context, t transfer) (err error) {
	defer func() { m.s.opts.Audit.Note(ctx, audit.Fetch, m.remote.String(), audit.Outcome(err), t.wanted()) }()
	limit := m.sizeLimitFor(t)
	if err := m.recallRefusal(ctx, limit); err != nil {
		return err
	}
	room, err := m.roomFor(t, limit)
	if err != nil {
		return err
	}
	// Before the draft, whose meter would tick all through the wait.
	leave, err := t.run.takePlace(ctx)
	if err != nil {
		return err
	}
	defer leave()
	d, err := m.s.budget.NewDraft(ctx)
	if err != nil {
		return err
	}
	defer d.Discard()

	err = m.receive(ctx, t, d, room)
	if errors.Is(err, ErrTooLarge) {
		return m.refuse(ctx, t, limit)
	}
	if _, full := errors.AsType[*quotas.FullError](err); full {
		return fault.Limit.Errorf("no room to %s: %w; raise mirrors.totalMax or try again later", t.run.what, err)
	}
	return m.explain(err)
}

// sizeLimit is the most that a mirror may hold after one transfer.
type sizeLimit struct {
	bytes       int64
	exceeded    error  // what to tell the caller
	refusalNote string // the name under which the budget remembers that it was exceeded
}

func (m *Mirror) sizeLimitFor(t transfer) sizeLimit {
	bytes := m.s.opts.PerRepoMax
	setting := "mirrors.perRepoMax"
	if m.s.opts.TotalMax < bytes {
		bytes = m.s.opts.TotalMax
		setting = "mirrors.totalMax"
	}
	return sizeLimit{
		bytes: bytes,
		exceeded: fault.Limit.Errorf("%s is %w, %s; raise %s to fetch it",
			m.remote, ErrTooLarge, humanize.IBytes(uint64(bytes)), setting),
		refusalNote: fmt.Sprintf("too large %s %s %d", m.lease.Key(), t.wanted(), bytes),
	}
}

// recallRefusal fails if the same transfer exceeded the same limit within [refusalTime].
func (m *Mirror) recallRefusal(ctx context.Context, limit sizeLimit) error {
	refused, err := m.s.budget.Recall(ctx, limit.refusalNote)
	if err != nil {
		return err
	}
	if refused != "" {
		return limit.exceeded
	}
	return nil
}

// roomFor is how large the draft may grow. What it borrows counts against the limit too.
func (m *Mirror) roomFor(t transfer, limit sizeLimit) (int64, error) {
	if !t.borrow {
		return limit.bytes, nil
	}
	held, err := quotas.Measure(m.lease.Path())
	if err != nil {
		return 0, err
	}
	return limit.bytes - held, nil
}

// receive fills the draft and keeps it.
func (m *Mirror) receive(ctx context.Context, t transfer, d *quotas.Draft, room int64) error {
	// A clone makes its own repository; a fetch needs one to be there.
	if !t.isClone() {
		if err := m.seed(d.Path(), t.borrow); err != nil {
			return err
		}
	}
	run := t.run
	if t.borrow {
		run.mounts = append(run.mounts, m.mount())
	}
	if err := m.s.metered(ctx, d, room, run); err != nil {
		return err
	}
	return t.keep(d)
}

// refuse returns the error for a transfer that exceeded its limit, and remembers it if a retry would too.
func (m *Mirror) refuse(ctx context.Context, t transfer, limit sizeLimit) error {
	// One commit on top of others says nothing about that commit alone.
	mayFitAlone := !t.isClone() && t.borrow && !m.complete
	if mayFitAlone {
		return limit.exceeded
	}
	err := m.s.budget.Remember(ctx, limit.refusalNote, "yes", refusalTime)
	return errors.Join(limit.exceeded, err)
}

// metered runs a git that writes to the draft. The kernel caps each file at
// room; the meter charges the budget as the draft grows, and caps the sum.
func (s *Store) metered(ctx context.Context, d *quotas.Draft, room int64, run gitRun) error {
	run = s.inDraft(run, d)
	run.maxFileBytes = max(room, 1) // zero would mean no limit
	var lastSize int64
	lastChange := time.Now()
	charge := func() error {
		size, err := quotas.Measure(d.Path())
		if err != nil {
			return err
		}
		if size != lastSize {
			lastSize, lastChange = size, time.Now()
		}
		if size > room {
			return ErrTooLarge
		}
		return d.Grow(ctx, size)
	}
	gitCtx, stop := context.WithCancel(ctx)
	defer stop()
	exited := make(chan error, 1)
	go func() { exited <- s.git(gitCtx, run) }()
	for {
		select {
		case err := <-exited:
			if err == nil {
				return charge()
			}
			if gitSaid(err, hitFileLimit) {
				return ErrTooLarge
			}
			return err
		case <-time.After(min(max(time.Since(lastChange)/10, meterInterval), stalledMeterInterval)):
			if err := charge(); err != nil {
				stop()
				<-exited //nolint:errcheck // it was killed just now
				return err
			}
		}
	}
}

// seed makes dir an empty bare repository that, with borrow, knows all that the mirror has.
func (m *Mirror) seed(dir string, borrow bool) error {
	files := map[string]string{"HEAD": "ref: refs/heads/main\n", "config": bareConfig}
	if borrow {
		files["objects/info/alternates"] = m.mount().Target + "/objects\n"
	}
	for _, sub := range []string{"objects/info", "objects/pack", "refs"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o755); err != nil {
			return err
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	if !borrow {
		return nil
	}
	return copyFiles(m.lease.Path(), dir, "HEAD", "packed-refs", "shallow")
}

// copyFiles copies those of the named small files that exist.
func copyFiles(from, to string, names ...string) error {
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(from, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(to, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
