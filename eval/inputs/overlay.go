package inputs

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strings"

	"genie/eval/nix"
	"genie/internal/fault"
)

// Overlay prepares a copy of base with the entries in place of its own. With no base, they are the whole tree.
func (s *Store) Overlay(ctx context.Context, base *Tree, entries []nix.Entry) (*Tree, error) {
	var under nix.Hash
	if base != nil {
		under = base.Hash
	}
	// Whoever can name this origin already has all that is in its tree.
	origin := fmt.Sprintf("overlay %s %x", under, sha256.Sum256(fmt.Appendf(nil, "%#v", entries)))
	return s.derive(ctx, base, origin, "the files", func(u *unpacker) error {
		modes, err := copyBeneath(ctx, u, base, entries)
		if err != nil {
			return err
		}
		for _, e := range entries {
			size := int64(len(e.Text))
			header := &tar.Header{Typeflag: tar.TypeReg, Name: e.Path, Size: size, Mode: modes[e.Path]}
			if e.IsLink {
				header = &tar.Header{Typeflag: tar.TypeSymlink, Name: e.Path, Linkname: e.Text}
			}
			if err := u.add(header, strings.NewReader(e.Text)); err != nil {
				return err
			}
		}
		return nil
	})
}

// copyBeneath copies what the entries do not replace, and returns the modes of what they do.
func copyBeneath(ctx context.Context, u *unpacker, base *Tree, entries []nix.Entry) (map[string]int64, error) {
	modes := map[string]int64{}
	if base == nil {
		return modes, nil
	}
	folders := map[string]bool{}
	for _, e := range entries {
		modes[e.Path] = 0
		for dir := path.Dir(e.Path); dir != "." && dir != "/"; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	err := base.walk(ctx, func(old *tar.Header, content io.Reader) error {
		_, replaced := modes[old.Name]
		isFolder := old.Typeflag == tar.TypeDir
		switch {
		case replaced && isFolder:
			return fault.BadRequest.Errorf("files: %.200q is a folder in the source; name a file in it", old.Name)
		case replaced:
			modes[old.Name] = old.Mode
			return nil
		case folders[old.Name] && !isFolder:
			return fault.BadRequest.Errorf(
				"files: %.200q is a file or a link in the source, so nothing can go below it; use another path",
				old.Name)
		}
		return u.add(old, content)
	})
	return modes, err
}
