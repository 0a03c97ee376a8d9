package admit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"genie/internal/fault"
	"genie/internal/testbed"
)

const candidateID = "cand-mk1-aaaaaa"

const candidate = `{"id": "cand-mk1-aaaaaa", "threadId": "$t:example.org", "documentId": "doc", "title": "A title",
	"problem": "A flake fails.", "solution": "Draft.", "diagnosticSteps": [], "tags": ["tier:support"],
	"status": "pending", "createdAt": "2026-01-02T03:04:05.678Z", "later": {"kept": true}}`

func (b *bed) plant(file string) {
	b.tb.Helper()
	testbed.Write(b.tb, b.Queue.Dir, testbed.Files{"pending/" + candidateID + ".json": file})
}

func (b *bed) open(id string) Case {
	b.tb.Helper()
	c, err := b.Open(b.tb.Context(), id)
	testbed.Check(b.tb, err)
	return c
}

// agentFiles has each file of the queue by its folder.
func (b *bed) agentFiles() map[string]map[string]any {
	b.tb.Helper()
	files := map[string]map[string]any{}
	paths, _ := filepath.Glob(b.Queue.Dir + "/*/*")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		testbed.Check(b.tb, err)
		var fields map[string]any
		testbed.Check(b.tb, json.Unmarshal(data, &fields))
		files[filepath.Base(filepath.Dir(path))] = fields
	}
	return files
}

func TestACandidateIsEditedApprovedAndPutBackAsItWas(t *testing.T) {
	b := newBed(t)
	s := Sitting{Owner: b.Owner}
	b.plant(candidate)
	before := b.agentFiles()
	c := b.open(candidateID)
	edited := c.Proposal
	edited.Solution = "Polished."
	id, err := s.Edit(t.Context(), c.Entry, edited)
	testbed.Check(t, err)
	c = b.open(id)
	_, err = s.Approve(t.Context(), c)
	testbed.Check(t, err)
	b.wantInBank("doc", edited.Text())

	files := b.agentFiles()
	approved := files["approved"]
	content, _ := approved["content"].(string)
	if c.Caveat != "" || approved["id"] != id || approved["later"] == nil || !strings.HasSuffix(content, "Polished.") {
		t.Errorf("%q, %v", c.Caveat, approved)
	}
	if files["refused"]["refusalReason"] != "edited into "+id || files["pending"] != nil {
		t.Errorf("%v", files)
	}

	testbed.Check(t, s.Undo(t.Context()))
	testbed.Check(t, s.Undo(t.Context()))
	b.wantInBank("doc", "")
	if after := b.agentFiles(); !reflect.DeepEqual(after, before) {
		t.Errorf("got %v, want %v", after, before)
	}
}

func TestACandidateInTwoFoldersAfterACrashIsPending(t *testing.T) {
	b := newBed(t)
	b.plant(candidate)
	testbed.Write(t, b.Queue.Dir, testbed.Files{"refused/" + candidateID + ".json": candidate})
	_, err := b.Approve(t.Context(), b.open(candidateID))
	if files := b.agentFiles(); err != nil || len(files) != 1 || files["approved"]["approvedBy"] != "owner" {
		t.Errorf("%v, %v", files, err)
	}
}

func TestACandidatePastOurLimitsCanBeEdited(t *testing.T) {
	b := newBed(t)
	b.plant(strings.Replace(candidate, `"doc"`, `"`+strings.Repeat("long", 30)+`"`, 1))
	c := b.open(candidateID)
	_, err := b.Approve(t.Context(), c)
	testbed.WantError(t, err, fault.BadRequest, "at most 100 bytes")
	edited := c.Proposal
	edited.DocumentID = "short"
	id, err := b.Edit(t.Context(), c.Entry, edited)
	if err != nil || c.Malformed == "" || b.open(id).Malformed != "" {
		t.Errorf("%q, %v", c.Malformed, err)
	}
}

func TestACandidatesFileIsNotTrusted(t *testing.T) {
	for cause, file := range map[string]string{
		"symbolic links":      "-> ../../key",
		"not its file's name": strings.Replace(candidate, "aaaaaa", "../../x", 1),
		"not a string":        strings.Replace(candidate, `"Draft."`, "1", 1),
		"not one JSON object": candidate[:50],
		"larger than":         candidate + strings.Repeat(" ", 1<<20),
		"not a plain file":    "",
	} {
		b := newBed(t)
		b.plant(file)
		if file == "" {
			path := b.Queue.Path(candidateID)
			testbed.Check(t, os.Remove(path))
			testbed.Check(t, syscall.Mkfifo(path, 0o600))
		}
		_, err := b.Open(t.Context(), candidateID)
		testbed.WantError(t, err, fault.Refused, cause)
		_, err = b.Reject(t.Context(), candidateID, "")
		left, _ := filepath.Glob(b.Queue.Dir + "/*/*")
		if err != nil || len(left) != 1 || left[0] != b.Queue.Dir+"/refused/"+candidateID+".json.damaged" {
			t.Errorf("%s: %v, %v", cause, left, err)
		}
	}
}

func TestADamagedCandidateReplacesNoEarlierOne(t *testing.T) {
	b := newBed(t)
	for range 2 {
		b.plant("{")
		_, err := b.Reject(t.Context(), candidateID, "")
		testbed.Check(t, err)
	}
	kept, _ := os.ReadDir(b.Queue.Dir + "/refused")
	if _, damaged, err := b.Queue.Decisions(); err != nil || len(damaged) > 0 || len(kept) != 2 {
		t.Error(kept, damaged, err)
	}
}

func TestACandidateWithoutATimeHasThatOfItsFile(t *testing.T) {
	written := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	for _, createdAt := range []string{
		`"other": 1`, `"createdAt": null`, `"createdAt": "2026-12-01"`, `"createdAt": 1700000000000`,
	} {
		b := newBed(t)
		b.plant(strings.Replace(candidate, `"createdAt": "2026-01-02T03:04:05.678Z"`, createdAt, 1))
		testbed.Check(t, os.Chtimes(b.Queue.Path(candidateID), written, written))
		s := Sitting{Owner: b.Owner}
		_, err := s.Approve(t.Context(), b.open(candidateID))
		testbed.Check(t, err)
		testbed.Check(t, s.Undo(t.Context()))
		if got := b.open(candidateID).QueuedAt; !got.Equal(written) {
			t.Errorf("%s: %v", createdAt, got)
		}
	}
}

func TestACandidateWithNoFieldsCanBeEditedAndApproved(t *testing.T) {
	const nulls = `{"id": null, "threadId": null, "documentId": null, "title": null, "problem": null, "solution": null,
		"diagnosticSteps": null, "tags": null, "content": null, "status": null, "createdAt": null}`
	for _, file := range []string{"{}", nulls} {
		b := newBed(t)
		b.plant(file)
		edited := proposal("doc", "Written by the owner.")
		id, err := b.Edit(t.Context(), b.open(candidateID).Entry, edited)
		testbed.Check(t, err)
		_, err = b.Approve(t.Context(), b.open(id))
		testbed.Check(t, err)
		b.wantInBank("doc", edited.Text())
	}
}

func TestACandidateKeepsItsModeAndNewFoldersHaveThatOfPending(t *testing.T) {
	b := newBed(t)
	b.plant(candidate)
	testbed.Check(t, os.Chmod(b.Queue.Dir+"/pending", os.ModeSetgid|0o770))
	testbed.Check(t, os.Chmod(b.Queue.Path(candidateID), 0o600))
	wantMode := func(name string, want os.FileMode) {
		t.Helper()
		info, err := os.Stat(b.Queue.Dir + "/" + name)
		testbed.Check(t, err)
		if info.Mode() != want {
			t.Errorf("%s has the mode %v, want %v", name, info.Mode(), want)
		}
	}
	s := Sitting{Owner: b.Owner}
	_, err := s.Approve(t.Context(), b.open(candidateID))
	testbed.Check(t, err)
	wantMode("approved", os.ModeDir|os.ModeSetgid|0o770)
	wantMode("approved/"+candidateID+".json", 0o600)
	testbed.Check(t, s.Undo(t.Context()))
	wantMode("pending/"+candidateID+".json", 0o600)
	if decisions, _, err := b.Queue.Decisions(); err != nil || len(decisions) > 0 {
		t.Error(decisions, err)
	}
}

func TestADecisionIsNotWrittenThroughALink(t *testing.T) {
	b := newBed(t)
	elsewhere := t.TempDir()
	b.plant(candidate)
	testbed.Write(t, b.Queue.Dir, testbed.Files{"refused": "-> " + elsewhere})
	_, err := b.Reject(t.Context(), candidateID, "")
	testbed.WantError(t, err, fault.Worker, "is not a folder")
	if written, _ := os.ReadDir(elsewhere); len(written) > 0 || len(b.pending()) != 1 {
		t.Error(written)
	}
}
