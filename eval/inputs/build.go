package inputs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/quotas"
)

// tooLargeError is a tree past one of its limits.
type tooLargeError string

func (e tooLargeError) Error() string { return string(e) }

func tooLarge(why string) error { return fault.Limit.Wrap(tooLargeError(why)) }

func (s *Store) maxTreeBytes() int64 { return min(s.opts.MaxBytes, MaxTreeBytes) }

// maxNameBytes bounds the memory that a tree's paths can take.
const maxNameBytes = 48 << 20

// meter refuses a tree as soon as it passes a limit, before the entry that does so is written.
type meter struct {
	maxBytes              int64
	bytes, entries, names int64
}

func (m *meter) count(name string, size int64) error {
	m.entries++
	m.bytes += quotas.Cost(min(size, m.maxBytes+1)) // a made-up size must not overflow the sum
	switch {
	case m.bytes > m.maxBytes:
		return m.tooManyBytes()
	case m.entries > MaxTreeEntries:
		return tooManyEntries()
	}
	return m.name(name)
}

func tooManyEntries() error {
	return tooLarge("the source has more than the limit of " + humanize.Comma(MaxTreeEntries) + " files and folders")
}

func (m *meter) name(name string) error {
	m.names += int64(len(name))
	if len(name) > MaxPathBytes || m.names > maxNameBytes {
		return tooLarge(fmt.Sprintf("the source's paths are over the limit of %d bytes each, or %s in all",
			MaxPathBytes, humanize.IBytes(maxNameBytes)))
	}
	return nil
}

func (m *meter) tooManyBytes() error {
	most := humanize.IBytes(uint64(m.maxBytes))
	if m.maxBytes < MaxTreeBytes {
		return tooLarge("the source unpacks to more than " + most + "; raise eval.inputsMax")
	}
	return tooLarge("the source unpacks to more than the limit of " + most)
}

// entriesPerReport keeps the progress line from costing more than the files.
const entriesPerReport = 512

// build has fill write a new tree, and files it under its hash. If want is set, no other hash is kept.
func (s *Store) build(ctx context.Context, what string, want *nix.Hash, fill func(*unpacker) error) (*Tree, error) {
	draft, err := s.budget.NewDraft(ctx)
	if err != nil {
		return nil, err
	}
	u := s.newUnpacker(ctx, what, draft)
	defer u.stopSharing()
	defer draft.Discard()
	if err := os.Mkdir(u.dir, 0o755); err != nil {
		return nil, err
	}
	if err := fill(u); err != nil {
		return nil, err
	}
	progress.Sayf(ctx, "hash %s", what)
	archive, err := u.syncAndHash(ctx)
	if err != nil {
		return nil, err
	}
	if want != nil && archive.Hash != *want {
		return nil, &MismatchError{Want: *want, Got: archive.Hash}
	}
	return s.publish(ctx, draft, archive, u.ownBytes())
}

func (s *Store) newUnpacker(ctx context.Context, what string, draft *quotas.Draft) *unpacker {
	u := &unpacker{
		budget:  s.budget,
		draft:   draft,
		dir:     filepath.Join(draft.Path(), treeDir),
		folders: map[string]bool{".": true},
		meter:   meter{maxBytes: s.maxTreeBytes(), bytes: 2 * quotas.Cost(0)}, // the draft's folder and the tree's
		buf:     make([]byte, 128<<10),
	}
	var nextReport int64
	u.charge = func() error {
		if u.meter.entries > nextReport {
			nextReport = u.meter.entries + entriesPerReport
			progress.Sayf(ctx, "unpack %s: %s files, %s",
				what, humanize.Comma(u.meter.entries), humanize.IBytes(uint64(u.meter.bytes)))
		}
		err := draft.Reserve(ctx, u.ownBytes()+u.spooled)
		if _, full := errors.AsType[*quotas.FullError](err); full && u.stopSharing() {
			err = draft.Reserve(ctx, u.ownBytes()+u.spooled)
		}
		return explainFull(err)
	}
	return u
}

func (u *unpacker) syncAndHash(ctx context.Context) (nix.Archive, error) {
	if u.hashed != (nix.Archive{}) {
		return u.hashed, u.draft.Sync()
	}
	synced := make(chan error, 1)
	go func() { synced <- u.draft.Sync() }()
	archive, hashErr := hashTree(ctx, u.dir)
	syncErr := <-synced
	return archive, errors.Join(hashErr, syncErr)
}

// publish files a draft under its tree's hash. size is what it has added to the disk.
func (s *Store) publish(ctx context.Context, draft *quotas.Draft, archive nix.Archive, size int64) (*Tree, error) {
	lease, err := s.budget.Hold(ctx, archive.Hash.Base32())
	if err != nil {
		return nil, err
	}
	err = s.clearRemains(ctx, lease)
	if err == nil {
		err = draft.Publish(ctx, lease, size)
	}
	if err != nil {
		lease.Release()
		return nil, explainFull(err)
	}
	return &Tree{record: record{Archive: archive}, lease: lease}, nil
}

// hashTree hashes a folder or a regular file.
func hashTree(ctx context.Context, path string) (nix.Archive, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nix.Archive{}, err
	case info.IsDir():
		return hashDir(ctx, path)
	case !info.Mode().IsRegular():
		return nix.Archive{}, unsupported(path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nix.Archive{}, err
	}
	defer f.Close()
	return nix.HashFile(&tar.Header{Name: path, Size: info.Size(), Mode: int64(info.Mode().Perm())}, f)
}

func hashDir(ctx context.Context, dir string) (nix.Archive, error) {
	hasher := nix.NewHasher()
	err := walkPath(ctx, dir, hasher.Add)
	return hasher.Sum(), err
}
