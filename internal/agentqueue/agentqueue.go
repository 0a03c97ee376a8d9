// Package agentqueue reads and moves the files of a review queue that the bot sini/genie-agent writes.
//
// Nothing in the files is trusted. A move keeps the fields that are unknown here, and writes the new file
// before it removes the old one. What it makes is open to the same users as what the bot made.
package agentqueue

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"genie/internal/durable"
	"genie/internal/lazy"
	"genie/internal/textfile"
)

// maxFileBytes has room for the largest entry twice, as fields and as content, with every character escaped.
const maxFileBytes = 512 << 10

// Queue is the folder that holds the three others.
type Queue string

// Folder is where a candidate lies, and also its status.
type Folder string

// The folders.
const (
	Pending  Folder = "pending"
	Approved Folder = "approved"
	Refused  Folder = "refused"
)

var idPattern = lazy.Regexp(`^cand-[0-9A-Za-z._-]{1,120}$`)

// IsID reports whether id has the form of a candidate's.
func IsID(id string) bool { return strings.HasPrefix(id, "cand-") && idPattern().MatchString(id) }

// Dir is a folder's path.
func (q Queue) Dir(folder Folder) string { return filepath.Join(string(q), string(folder)) }

// Path is a candidate's file.
func (q Queue) Path(folder Folder, id string) string { return filepath.Join(q.Dir(folder), id+".json") }

// open returns a folder's path. A link there would lead the reviewer's writes out of the queue.
func (q Queue) open(folder Folder) (string, error) {
	dir := q.Dir(folder)
	info, err := os.Lstat(dir)
	if err == nil && !info.IsDir() {
		return dir, fmt.Errorf("%s is not a folder; remove it", dir)
	}
	return dir, err
}

// IDs lists a folder's candidates. It finds none in a folder that is missing, or is a link.
func (q Queue) IDs(folder Folder) ([]string, error) {
	names, err := q.names(folder)
	return slices.DeleteFunc(names, func(name string) bool { return !IsID(name) }), err
}

// Misnamed lists the names in pending/ that start and end as a candidate's do, but are not safe as ids.
func (q Queue) Misnamed() ([]string, error) {
	names, err := q.names(Pending)
	return slices.DeleteFunc(names, IsID), err
}

// names lists a folder's cand-*.json, without the ending.
func (q Queue) names(folder Folder) (names []string, err error) {
	dir, err := q.open(folder)
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err != nil {
		return nil, nil
	}
	files, err := os.ReadDir(dir)
	for _, f := range files {
		if name, ok := strings.CutSuffix(f.Name(), ".json"); ok && strings.HasPrefix(name, "cand-") {
			names = append(names, name)
		}
	}
	return names, err
}

// Read reads one candidate. Its errors quote nothing from the file.
func (q Queue) Read(folder Folder, id string) (Candidate, error) {
	if _, err := q.open(folder); err != nil {
		return Candidate{}, err
	}
	f, err := textfile.OpenPlain(q.Path(folder, id))
	if err != nil {
		return Candidate{}, err
	}
	defer f.Close()
	data, err := textfile.Read(f, maxFileBytes)
	if err != nil {
		return Candidate{}, err
	}
	file, err := f.Stat()
	if err != nil {
		return Candidate{}, err
	}
	return parse(data, id, file)
}

// Put writes a candidate that was read to a folder, and then removes it from the other two.
func (q Queue) Put(folder Folder, c Candidate) error {
	if err := q.Make(folder); err != nil {
		return err
	}
	data, err := json.MarshalIndent(c.inFolder(folder), "", "  ")
	if err != nil {
		return err
	}
	if err := writeLike(q.Path(folder, c.ID), append(data, '\n'), c.file); err != nil {
		return err
	}
	// Pending is last, since a candidate is undecided for as long as it is there.
	for _, other := range []Folder{Approved, Refused, Pending} {
		if other == folder {
			continue
		}
		if err := q.Remove(other, c.ID); err != nil {
			return err
		}
	}
	return nil
}

// SetAside moves a pending file that is no candidate to refused/, as it is.
// Its new name does not end in .json, so that no reader of the queue stumbles on it again.
func (q Queue) SetAside(id string) error {
	pending, err := q.open(Pending)
	if err != nil {
		return err
	}
	if err := q.Make(Refused); err != nil {
		return err
	}
	name := q.Path(Refused, id) + ".damaged"
	free := name
	for n := 2; exists(free); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	if err := os.Rename(q.Path(Pending, id), free); err != nil {
		return err
	}
	return errors.Join(durable.SyncDir(q.Dir(Refused)), durable.SyncDir(pending))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Remove removes a candidate from a folder, if it is there.
func (q Queue) Remove(folder Folder, id string) error {
	dir, err := q.open(folder)
	if err == nil {
		_, err = os.Lstat(q.Path(folder, id))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := os.RemoveAll(q.Path(folder, id)); err != nil {
		return err
	}
	return durable.SyncDir(dir)
}
