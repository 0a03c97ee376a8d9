package mirrors

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/dustin/go-humanize"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/quotas"
)

const (
	// refusalTime is how long a repository that was over the cap is not downloaded again.
	refusalTime = time.Hour
	// meterInterval bounds how long downloaded bytes go uncharged.
	meterInterval = 20 * time.Millisecond
)

// ErrTooLarge means that a repository is over the cap.
var ErrTooLarge = errors.New("over the cap for one repository")

// hitFileLimit is git reporting EFBIG. A server that forges it only has its own repository refused.
var hitFileLimit = regexp.MustCompile(`File too large`)

// download runs a transfer into a new draft, under the cap and the quota. With
// borrow, the draft uses the mirror's objects and only what is new is sent.
func (m *Mirror) download(ctx context.Context, wanted string, run gitRun, borrow bool,
	seed func(dir string) error, keep func(*quotas.Draft) error,
) (err error) {
	defer func() { m.s.opts.Audit.Note(ctx, audit.Fetch, m.remote.String(), audit.Outcome(err), wanted) }()
	limit, setting := m.s.opts.PerRepoMax, "mirrors.perRepoMax"
	if m.s.opts.TotalMax < limit {
		limit, setting = m.s.opts.TotalMax, "mirrors.totalMax"
	}
	tooLarge := fault.Limit.Errorf("%s is %w, %s; raise %s to fetch it", m.remote, ErrTooLarge, humanize.IBytes(uint64(limit)), setting)
	refusal := fmt.Sprintf("too large %s %s %d", m.lease.Key(), wanted, limit)
	if refused, err := m.s.budget.Recall(ctx, refusal); err != nil {
		return err
	} else if refused != "" {
		return tooLarge
	}
	room := limit
	if borrow {
		held, err := quotas.Measure(m.lease.Path())
		if err != nil {
			return err
		}
		room -= held
		run.mounts = append(run.mounts, m.mount())
	}

	d, err := m.s.budget.NewDraft(ctx)
	if err != nil {
		return err
	}
	defer d.Discard()
	if seed != nil {
		if err := seed(d.Path()); err != nil {
			return err
		}
	}
	if err = m.s.metered(ctx, d, room, run); err == nil {
		err = keep(d)
	}
	if errors.Is(err, ErrTooLarge) {
		// One commit on top of others says nothing about that commit alone.
		if wanted == "all" || !borrow || m.complete {
			return errors.Join(tooLarge, m.s.budget.Remember(ctx, refusal, "yes", refusalTime))
		}
		return tooLarge
	}
	if _, full := errors.AsType[*quotas.FullError](err); full {
		return fault.Limit.Errorf("no room to %s: %w; raise mirrors.totalMax or try again later", run.what, err)
	}
	return m.explain(err)
}

// metered runs a git that writes to the draft. The kernel caps each file at
// room; the meter charges the budget as the draft grows, and caps the sum.
func (s *Store) metered(ctx context.Context, d *quotas.Draft, room int64, run gitRun) error {
	run = s.inDraft(run, d)
	run.maxFileBytes = max(room, 1)
	charge := func() error {
		size, err := quotas.Measure(d.Path())
		if err != nil {
			return err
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
		case <-time.After(meterInterval):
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
		if err == nil {
			err = os.WriteFile(filepath.Join(to, name), data, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
