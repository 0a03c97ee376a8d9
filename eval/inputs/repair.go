package inputs

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"genie/eval/nix"
	"genie/internal/audit"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/quotas"
)

const (
	// damageNote is kept from when a damaged tree is found until no result can have come of it.
	// It is also the name of the mutex under which that changes.
	damageNote = "results may come of a damaged tree"
	forever    = 100 * 365 * 24 * time.Hour

	// readerPatience is how long a repair waits for those who still read a damaged tree.
	readerPatience = 5 * time.Minute
)

// Repairs is the summary of [Store.Repair].
type Repairs struct {
	Checked        int  `json:"checked"`
	Damaged        int  `json:"damaged"`
	ResultsDropped bool `json:"results_dropped"`
}

// Repair hashes every tree again, and removes those that have changed on the disk. They are made again
// when they are next needed.
//
// dropResults must durably forget whatever may have been computed from a tree. It is called before a
// damaged tree goes, and again once its last reader is done. It is also called if a tree has been found
// missing since the last repair, or that repair could not finish.
func (s *Store) Repair(ctx context.Context, dryRun bool, dropResults func(context.Context) error) (Repairs, error) {
	r := repair{store: s, dryRun: dryRun, dropResults: dropResults}
	defer r.release()
	keys, err := s.budget.Keys(ctx)
	if err != nil {
		return Repairs{}, err
	}
	for i, key := range keys {
		progress.Sayf(ctx, "check prepared tree %d of %d", i+1, len(keys))
		if err := r.check(ctx, key); err != nil {
			return r.Repairs, explainFull(err)
		}
	}
	err = r.settle(ctx)
	return r.Repairs, explainFull(err)
}

type repair struct {
	Repairs
	store       *Store
	dryRun      bool
	dropResults func(context.Context) error
	withdrawn   []withdrawn
}

// withdrawn is a damaged tree that is no longer handed out. Its files stay until its readers are done.
type withdrawn struct {
	lease *quotas.Lease
	files *quotas.Draft
}

func (r *repair) release() {
	for _, w := range r.withdrawn {
		w.files.Discard()
		w.lease.Release()
	}
}

func (r *repair) check(ctx context.Context, key string) error {
	lease, err := r.store.budget.Hold(ctx, key)
	if err != nil {
		return err
	}
	files, err := lease.WithdrawIf(ctx, func() (bool, error) {
		// A tree that cannot be read is of no more use than one that has changed.
		archive, err := hashTree(ctx, filepath.Join(lease.Path(), treeDir))
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		r.Checked++
		if err == nil && archive.Hash.Base32() == key {
			return false, nil
		}
		r.Damaged++
		r.ResultsDropped = true
		if r.dryRun {
			return false, nil
		}
		return true, errors.Join(r.store.noteDamage(ctx, key), r.dropResults(ctx))
	})
	if files == nil {
		lease.Release()
		return err
	}
	r.withdrawn = append(r.withdrawn, withdrawn{lease, files})
	return nil
}

// settle drops the results that were made while the damaged trees' readers finished.
func (r *repair) settle(ctx context.Context) error {
	patience, cancel := context.WithTimeout(ctx, readerPatience)
	defer cancel()
	stillRead := false
	for _, w := range r.withdrawn {
		if err := w.lease.AwaitOthers(patience); err != nil {
			stillRead = true
		}
	}
	unlock, err := r.store.budget.Exclude(ctx, damageNote)
	if err != nil {
		return err
	}
	defer unlock()
	damage, err := r.store.budget.Recall(ctx, damageNote)
	if err != nil || (damage == "" && len(r.withdrawn) == 0) {
		return err
	}
	r.ResultsDropped = true
	if r.dryRun {
		return nil
	}
	if err := r.dropResults(ctx); err != nil || stillRead {
		return err
	}
	return r.store.budget.Remember(ctx, damageNote, "", 0)
}

func (s *Store) noteDamage(ctx context.Context, key string) error {
	unlock, err := s.budget.Exclude(ctx, damageNote)
	if err != nil {
		return err
	}
	defer unlock()
	s.opts.Audit.Note(ctx, audit.Eviction, key, "damaged", "a prepared tree")
	return s.budget.Remember(ctx, damageNote, key, forever)
}

var errDamaged = fault.Worker.Errorf("a prepared tree has changed on the disk; run genie-worker mirrors maintain")

// walk is for making another tree of this one, and fails at its end if this one is damaged.
// The new tree would otherwise have the damage under a hash of its own, where no repair could find it.
func (t *Tree) walk(ctx context.Context, visit visitor) error {
	hasher := nix.NewHasher()
	buf := make([]byte, 128<<10)
	err := walkPath(ctx, t.Dir(), func(entry *tar.Header, content io.Reader) error {
		once, again, err := readTwice(content, entry.Size, buf)
		if err != nil {
			return err
		}
		if err := hasher.Add(entry, once); err != nil {
			return err
		}
		return visit(entry, again)
	})
	if err == nil && hasher.Sum().Hash != t.Hash {
		return errDamaged
	}
	return err
}

func hasTree(lease *quotas.Lease) bool {
	info, err := os.Lstat(filepath.Join(lease.Path(), treeDir))
	return err == nil && (info.IsDir() || info.Mode().IsRegular())
}

// clearRemains removes an entry that has lost its tree, so that the tree can be made again.
// It may have been read while it was half gone, so the next repair is told.
func (s *Store) clearRemains(ctx context.Context, lease *quotas.Lease) error {
	remains, err := lease.WithdrawIf(ctx, func() (bool, error) {
		if hasTree(lease) {
			return false, nil
		}
		return true, s.noteDamage(ctx, lease.Key())
	})
	if remains != nil {
		remains.Discard()
	}
	return err
}
