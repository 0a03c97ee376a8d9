package admit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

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
		if files := b.agentFiles(); err != nil || len(files) > 0 {
			t.Errorf("%s: %v, %v", cause, files, err)
		}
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
