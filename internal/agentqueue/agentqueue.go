// Package agentqueue reads and moves the files of a review queue that the bot sini/genie-agent writes.
//
// Nothing in the files is trusted. A move keeps the fields that are unknown here, and writes the new file
// before it removes the old one.
package agentqueue

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

var idPattern = lazy.Regexp(`^cand-[0-9A-Za-z][0-9A-Za-z-]{0,63}$`)

// IsID reports whether id has the form of a candidate's.
func IsID(id string) bool { return strings.HasPrefix(id, "cand-") && idPattern().MatchString(id) }

// Path is a candidate's file.
func (q Queue) Path(folder Folder, id string) string {
	return filepath.Join(string(q), string(folder), id+".json")
}

// open returns a folder's path. A link there would lead the reviewer's writes out of the queue.
func (q Queue) open(folder Folder) (string, error) {
	dir := filepath.Join(string(q), string(folder))
	info, err := os.Lstat(dir)
	if err == nil && !info.IsDir() {
		return dir, fmt.Errorf("%s is not a folder; remove it", dir)
	}
	return dir, err
}

// IDs lists a folder's candidates. It finds none in a folder that is missing, or is a link.
func (q Queue) IDs(folder Folder) (ids []string, err error) {
	dir, err := q.open(folder)
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err != nil {
		return nil, nil
	}
	files, err := os.ReadDir(dir)
	for _, f := range files {
		if id, ok := strings.CutSuffix(f.Name(), ".json"); ok && IsID(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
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
	c, err := parse(data)
	if err == nil && c.ID != id {
		return Candidate{}, errors.New("its id is not its file's name")
	}
	return c, err
}

// Put writes a candidate to a folder, and then removes it from the other two.
func (q Queue) Put(folder Folder, c Candidate) error {
	dir, err := q.open(folder)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.Mkdir(dir, 0o700), durable.SyncDir(string(q))) // with the mode that the bot gives it
	}
	if err != nil {
		return err
	}
	if err := durable.WriteJSON(q.Path(folder, c.ID), c.inFolder(folder)); err != nil {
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
