package agentqueue

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"genie/internal/jsonobject"
)

// Memory is what a candidate proposes.
type Memory struct {
	DocumentID, Title, Problem, Solution string
	Steps, Tags                          []string
}

// Candidate is one file of the queue.
type Candidate struct {
	Memory
	ID, Thread string
	// CreatedAt is when the file was last written, if the file does not say.
	CreatedAt time.Time
	// Verdict is who decided on it, when and why.
	Verdict Verdict

	status, content string
	// object is the whole file, so that fields unknown here are written back.
	object jsonobject.Object
	file   fs.FileInfo
}

// Verdict is a decision. The bot's own refusals have only a reason.
type Verdict struct {
	By, Reason string
	At         time.Time
}

// parse takes keys only as the bot spells them, where encoding/json would take any case.
// Any may be missing or null. Only the id, and what would be admitted, must have the right type.
func parse(data []byte, id string, file fs.FileInfo) (Candidate, error) {
	object, err := jsonobject.Read(data)
	if err != nil {
		return Candidate{}, err
	}
	c := Candidate{ID: id, object: object, file: file}
	for key, into := range map[string]*string{
		"id": &c.ID, "documentId": &c.DocumentID, "title": &c.Title, "problem": &c.Problem, "solution": &c.Solution,
	} {
		if value, ok := object[key]; ok && json.Unmarshal(value, into) != nil {
			return Candidate{}, fmt.Errorf("its %s is not a string", key)
		}
	}
	for key, into := range map[string]*[]string{"diagnosticSteps": &c.Steps, "tags": &c.Tags} {
		if value, ok := object[key]; ok && json.Unmarshal(value, into) != nil {
			return Candidate{}, fmt.Errorf("its %s is not a list of strings", key)
		}
	}
	if c.ID != id {
		return Candidate{}, errors.New("its id is not its file's name")
	}
	c.Thread = c.text("threadId")
	c.content = c.text("content")
	c.status = c.text("status")
	c.CreatedAt = timeOr(c.text("createdAt"), file.ModTime().UTC())
	c.Verdict = Verdict{
		By:     cmp.Or(c.text("approvedBy"), c.text("refusedBy")),
		Reason: c.text("refusalReason"),
		// The bot refuses a candidate as it makes it.
		At: timeOr(cmp.Or(c.text("approvedAt"), c.text("refusedAt")), c.CreatedAt),
	}
	return c, nil
}

// text is a field's value if that is a string, and otherwise "".
func (c Candidate) text(key string) (value string) {
	_ = json.Unmarshal(c.object[key], &value) // a failure leaves it empty
	return value
}

func timeOr(text string, otherwise time.Time) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return otherwise
	}
	return t
}

// markdown is the content that the bot makes of the fields.
func (m Memory) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n\n## Problem\n%s\n\n## Diagnostic Steps\n", m.Title, m.Problem)
	for i, step := range m.Steps {
		fmt.Fprintf(&text, "%d. %s\n", i+1, step)
	}
	if len(m.Steps) == 0 {
		text.WriteString("None recorded\n")
	}
	fmt.Fprintf(&text, "\n## Verified Solution\n%s", m.Solution)
	return text.String()
}

// Caveat says where a pending candidate's file is at odds with itself, or is "".
func (c Candidate) Caveat() string {
	switch {
	case c.content != "" && !slices.Equal(strings.Fields(c.content), strings.Fields(c.markdown())):
		return "The file's content differs from its other fields. Only the text below would be admitted."
	case c.status != "" && c.status != string(Pending):
		return "The file is in pending/, but its status is not pending."
	}
	return ""
}

// Edited is a new candidate with another memory, and all else the same.
func (c Candidate) Edited(m Memory) Candidate {
	// The bot's ids end in six random characters. These are not, so that trying again makes no second file.
	sum := sha256.Sum256([]byte(c.ID + m.DocumentID + m.markdown() + strings.Join(m.Tags, "\n")))
	c.ID = fmt.Sprintf("%.100s-%x", c.ID[:max(strings.LastIndex(c.ID, "-"), len("cand"))], sum[:3])
	c.Memory = m
	c.object = maps.Clone(c.object)
	for key, value := range map[string]string{
		"id": c.ID, "documentId": m.DocumentID, "title": m.Title, "problem": m.Problem, "solution": m.Solution,
		"content": m.markdown(),
	} {
		set(c.object, key, value)
	}
	set(c.object, "diagnosticSteps", m.Steps)
	set(c.object, "tags", m.Tags)
	return c
}

func set[T string | []string](object jsonobject.Object, key string, value T) {
	object.Take(key)                     // in any spelling, or the file would have it twice
	object[key], _ = json.Marshal(value) // strings cannot fail to marshal
}

// inFolder is the file as it must be in a folder.
func (c Candidate) inFolder(folder Folder) jsonobject.Object {
	const javaScriptTime = "2006-01-02T15:04:05.000Z"
	object := maps.Clone(c.object)
	for _, key := range []string{"approvedBy", "approvedAt", "refusedBy", "refusedAt", "refusalReason"} {
		delete(object, key)
	}
	set(object, "status", string(folder))
	if folder != Pending {
		set(object, string(folder)+"By", c.Verdict.By)
		set(object, string(folder)+"At", c.Verdict.At.UTC().Format(javaScriptTime))
	}
	if folder == Refused {
		set(object, "refusalReason", c.Verdict.Reason)
	}
	return object
}
