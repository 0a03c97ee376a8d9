package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Filter picks records. Zero fields pick all.
type Filter struct {
	Thread, Run  string
	Kind         Kind
	Since, Until time.Time
}

// Picks reports whether a record passes.
func (f Filter) Picks(r Record) bool {
	ofThread := f.Thread == "" || r.Thread == f.Thread
	ofRun := strings.HasPrefix(r.Run, f.Run)
	ofKind := f.Kind == "" || r.Kind.Is(f.Kind)
	tooEarly := r.Time.Before(f.Since)
	tooLate := !f.Until.IsZero() && r.Time.After(f.Until)
	return ofThread && ofRun && ofKind && !tooEarly && !tooLate
}

// Read returns the records that pass, oldest first. A line that a power cut tore is passed over.
func (l *Log) Read(filter Filter) ([]Record, error) {
	records := []Record{}
	files, err := l.open() // a file that did open is read and closed all the same
	for _, f := range files {
		lines := bufio.NewScanner(f)
		for lines.Scan() {
			var r Record
			if err := json.Unmarshal(lines.Bytes(), &r); err == nil && filter.Picks(r) {
				records = append(records, r)
			}
		}
		err = errors.Join(err, lines.Err(), f.Close())
	}
	return records, err
}

// open takes both files at one moment, and holds up no writer while they are read.
func (l *Log) open() (files []*os.File, err error) {
	unlock, err := l.lock(unix.LOCK_SH)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer unlock()
	older, newer := l.paths()
	for _, path := range []string{older, newer} {
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return files, err
		}
		files = append(files, f)
	}
	return files, nil
}
