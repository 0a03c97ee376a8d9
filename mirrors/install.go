package mirrors

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"genie/quotas"
)

const bareConfig = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n"

// finish gives a draft the form of a mirror: objects, one file of refs, a label, and
// no trace of the sandbox. With keepPins, the mirror's pins are added to the draft's refs.
func (m *Mirror) finish(dir string, complete, keepPins bool) error {
	refs, err := readRefs(dir)
	if err != nil {
		return err
	}
	if keepPins {
		old, err := readRefs(m.lease.Path())
		if err != nil {
			return err
		}
		maps.DeleteFunc(old, func(name, _ string) bool { return !strings.HasPrefix(name, pinPrefix) })
		maps.Copy(refs, old)
	}
	labelJSON, err := json.Marshal(label{Format: labelFormat, URL: m.remote.String(), Complete: complete})
	if err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(dir, "objects/info")); err != nil {
		return err
	}
	// Loose refs would hide the packed ones, but git needs their folder.
	if err := os.RemoveAll(filepath.Join(dir, "refs")); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(dir, "refs"), 0o755); err != nil {
		return err
	}
	return errors.Join(
		writeSynced(dir, "packed-refs", packedRefs(refs)),
		writeSynced(dir, "config", bareConfig),
		writeSynced(dir, labelFile, string(labelJSON)+"\n"),
	)
}

// install makes a fetched draft part of the mirror. Nothing that a reader may need is removed.
func (m *Mirror) install(ctx context.Context, d *quotas.Draft, complete, borrowed bool) error {
	defer m.reload()
	if err := m.finish(d.Path(), complete, borrowed); err != nil {
		return err
	}
	if !m.lease.Exists() {
		size, err := quotas.Measure(d.Path())
		if err != nil {
			return err
		}
		return d.Publish(ctx, m.lease, size)
	}
	if !borrowed {
		// The draft is whole by itself, so the old objects can go unless someone is reading them.
		if err := d.Replace(ctx, m.lease); !errors.Is(err, quotas.ErrInUse) {
			return err
		}
	}
	return d.Merge(ctx, m.lease, func() error { return moveIn(d.Path(), m.lease.Path()) })
}

// moveIn goes in an order that leaves a sound repository after each step: packs
// before their indexes, objects before the refs that name them.
func moveIn(draft, mirror string) error {
	var names []string
	for _, pattern := range []string{"objects/pack/pack-*.pack", "objects/pack/pack-*.idx", "objects/??/*"} {
		matches, err := fs.Glob(os.DirFS(draft), pattern)
		if err != nil {
			return err
		}
		names = append(names, matches...)
	}
	shallow := exists(draft, "shallow")
	if shallow {
		names = append(names, "shallow")
	}
	names = append(names, "packed-refs", "HEAD")
	for _, name := range names {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(mirror, name)), 0o755); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(draft, name), filepath.Join(mirror, name)); err != nil {
			return err
		}
	}
	if !shallow {
		if err := os.RemoveAll(filepath.Join(mirror, "shallow")); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(draft, labelFile), filepath.Join(mirror, labelFile))
}

// removeStrays clears what only a git run by hand would leave: locks, temporary
// packs, and loose refs, which would hide the packed ones.
func removeStrays(mirror string) (err error) {
	for _, pattern := range []string{"*.lock", "refs/*", "objects/pack/tmp_*", "objects/tmp_*"} {
		strays, globErr := fs.Glob(os.DirFS(mirror), pattern)
		err = errors.Join(err, globErr)
		for _, stray := range strays {
			err = errors.Join(err, os.RemoveAll(filepath.Join(mirror, stray)))
		}
	}
	return err
}

func writeSynced(dir, name, text string) error {
	f, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	_, err = io.WriteString(f, text)
	return errors.Join(err, f.Sync(), f.Close())
}
