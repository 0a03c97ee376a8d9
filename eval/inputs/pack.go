package inputs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"genie/eval/nix"
	"genie/internal/waiting"
	"genie/mirrors"
)

// PackOfTree prepares a git pack of a tree's files. The result is for [Tree.Pack].
func (s *Store) PackOfTree(ctx context.Context, of *Tree) (*Tree, error) {
	// Whoever holds the tree already has all that is in its pack.
	return s.once(ctx, "pack of "+of.Hash.String(), func() (t *Tree, err error) {
		err = waiting.Locally(ctx, func(ctx context.Context) (err error) {
			t, err = s.build(ctx, "a pack", nil, func(u *unpacker) error { return u.packTree(ctx, of.Dir()) })
			return err
		})
		return t, err
	})
}

// PackOfCommit prepares a git pack of a commit, without its history. The result is for [Tree.Pack].
func (s *Store) PackOfCommit(ctx context.Context, r mirrors.Remote, id string) (*Tree, error) {
	return s.once(ctx, fmt.Sprintf("pack of %s %s", r.Canonical(), id), func() (t *Tree, err error) {
		err = s.withCommit(ctx, r, id, false, func(m *mirrors.Mirror, c mirrors.Commit) error {
			t, err = s.build(ctx, r.String(), nil, func(u *unpacker) error {
				return m.Objects(ctx, c, func(stream io.Reader) error { return u.packObjects(id, stream) })
			})
			return err
		})
		return t, err
	})
}

// Pack is the pack that the tree holds.
func (t *Tree) Pack() (nix.Pack, error) {
	files, err := os.ReadDir(t.Dir())
	if err != nil {
		return nix.Pack{}, err
	}
	for _, f := range files {
		if name, isPack := strings.CutSuffix(f.Name(), ".pack"); isPack {
			return nix.Pack{Dir: t.Dir(), ID: strings.TrimPrefix(name, "pack-")}, nil
		}
	}
	return nix.Pack{}, fmt.Errorf("%s holds no pack; run genie-worker mirrors maintain", t.Dir())
}

func (u *unpacker) packTree(ctx context.Context, dir string) error {
	top, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer top.Close()
	tree, err := readGitTree(ctx, top)
	if err != nil {
		return err
	}
	write := func(p *packWriter) error { return tree.writeTo(ctx, top, p) }
	return u.pack(fmt.Sprintf("%x", tree.id), len(tree.folders)+len(tree.blobs), write)
}

// packObjects reads the stream of [mirrors.Mirror.Objects].
func (u *unpacker) packObjects(id string, stream io.Reader) error {
	lines := bufio.NewReader(stream)
	var count int
	if _, err := fmt.Fscanln(lines, &count); err != nil {
		return fmt.Errorf("read the number of a commit's objects: %w", err)
	}
	if count > MaxTreeEntries {
		return tooManyEntries()
	}
	return u.pack(id, count, func(p *packWriter) error {
		for range count {
			var name, kind string
			var size int64
			if _, err := fmt.Fscanln(lines, &name, &kind, &size); err != nil {
				return fmt.Errorf("read a commit's objects: %w", err)
			}
			if err := p.add(kind, size, lines); err != nil {
				return err
			}
			if _, err := lines.Discard(len("\n")); err != nil {
				return err
			}
		}
		return nil
	})
}

// pack makes the tree a pack of the count objects that write adds, and its index.
func (u *unpacker) pack(id string, count int, write func(*packWriter) error) error {
	name := nix.Pack{ID: id}.Name()
	var index []byte
	content, sink := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		p, err := newPackWriter(sink, count)
		if err == nil {
			err = write(p)
		}
		if err == nil {
			index, err = p.finish()
		}
		sink.CloseWithError(err)
	}()
	err := u.streamed(name+".pack", content)
	err = errors.Join(err, content.Close())
	<-written
	if err != nil {
		return err
	}
	return u.streamed(name+".idx", bytes.NewReader(index))
}
