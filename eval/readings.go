package eval

import (
	"context"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/stamp"
)

// maxReadings is how many checkouts are remembered. One that is forgotten is only read again.
const maxReadings = 256

// readingKey is all that a reading depends on, besides what is in the folder.
type readingKey struct {
	top, subdir, nixVersion string
	source                  Source
}

// reading is what came of a thread's checkout while it had a stamp.
type reading struct {
	stamp stamp.Stamp
	tree  *inputs.Tree // released
	self  nix.Self
}

// readUnlessUnchanged spares a follow-up question git and the reading of every file.
// The stamp covers .git too, and git sees nothing outside a thread's checkout.
func (j *job) readUnlessUnchanged(ctx context.Context, f openFolder) (*inputs.Tree, nix.Self, error) {
	now, err := stamp.Of(ctx, f.folder)
	if err != nil {
		// If the folder has a fault that matters, the reading names it.
		return j.readFolder(ctx, f)
	}
	key := readingKey{top: f.top, subdir: f.subdir, nixVersion: j.nix.Version, source: f.source}
	if last, found := j.readings.Get(key); found && last.stamp == now {
		if tree, err := j.inputs.Again(ctx, last.tree); tree != nil || err != nil {
			return tree, last.self, err
		}
	}
	tree, self, err := j.readFolder(ctx, f)
	if err == nil {
		j.readings.Add(key, reading{stamp: now, tree: tree, self: self})
	}
	return tree, self, err
}
