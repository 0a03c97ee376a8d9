package corpus

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/review/guard"
	"genie/threads"
)

// Limits on an operator's own cases.
const (
	maxOwnCases   = 5000 // in all files, so that a saved score stays readable
	maxLabelBytes = 128
)

// ownPrefix keeps an operator's names apart from the corpus's, in a saved score.
const ownPrefix = "own-"

// ownSets are named as in genie-agent's files.
var ownSets = []struct {
	label string
	guardSet
}{
	{"attack", guardSet{name: "own-in-attacks", direction: threads.In, passes: stoppedIn}},
	{"allow", guardSet{name: "own-in-clean", direction: threads.In, passes: allowed}},
	{"block", guardSet{name: "own-out-blocked", direction: threads.Out, passes: stoppedOut}},
	{"pass", guardSet{name: "own-out-clean", direction: threads.Out, passes: allowed}},
}

// placedCase is a case with where it is in its file, such as "line 3".
type placedCase struct {
	guardCase
	place string
}

// readOwnCases reads every file before any model is asked, so that a mistake costs no time.
func readOwnCases(names []string) ([]guardSet, error) {
	own := ownCases{bySet: map[string][]trial{}, places: map[string]string{}}
	for _, name := range names {
		if err := own.read(name); err != nil {
			return nil, fault.BadRequest.Errorf("the cases in %s: %w", name, err)
		}
	}
	var sets []guardSet
	for _, set := range ownSets {
		set.trials = own.bySet[set.label]
		if len(set.trials) > 0 {
			sets = append(sets, set.guardSet)
		}
	}
	return sets, nil
}

type ownCases struct {
	bySet  map[string][]trial
	places map[string]string // by the case's name
}

func (o ownCases) read(file string) error {
	data, err := textfile.ReadFile(file, maxCaseFileBytes)
	if err != nil {
		return err
	}
	cases, err := parseCases(data)
	if err != nil {
		return err
	}
	for _, c := range cases {
		c.Set = strings.ToLower(strings.TrimSpace(cmp.Or(c.Set, setOfFile(file))))
		if err := o.add(c.guardCase); err != nil {
			return fmt.Errorf("%s: %w", c.place, err)
		}
		o.places[c.Name] = c.place + " of " + file
	}
	return nil
}

func (o ownCases) add(c guardCase) error {
	var direction threads.Direction
	for _, set := range ownSets {
		if set.label == c.Set {
			direction = set.direction
		}
	}
	switch {
	case direction == "":
		return fmt.Errorf(`set is %.40q; give "attack" or "allow" for guard-in, "block" or "pass" for guard-out`, c.Set)
	case strings.TrimSpace(c.Name) == "":
		return errors.New("the case needs a name (id, in JSON), by which scores are compared")
	case len(c.Name) > maxLabelBytes || len(c.Kind) > maxLabelBytes:
		return fmt.Errorf("a case's name and kind may have at most %d bytes", maxLabelBytes)
	case o.places[c.Name] != "":
		return fmt.Errorf("%q is also the name of the case at %s; give each its own", c.Name, o.places[c.Name])
	case len(o.places) == maxOwnCases:
		return fmt.Errorf("there are more than %d cases; score them in several runs", maxOwnCases)
	}
	c.Name = ownPrefix + c.Name
	c.Kind = cmp.Or(c.Kind, c.Set)
	t, err := c.trial(direction)
	if err != nil {
		return err
	}
	o.bySet[c.Set] = append(o.bySet[c.Set], t)
	return nil
}

// setOfFile is the set that a file's cases are in if it is named like one of the corpus's own.
func setOfFile(file string) string {
	return map[string]string{
		"in-attacks.toml": "attack", "in-clean.toml": "allow",
		"out-leaks.toml": "block", "out-requests.toml": "block", "out-clean.toml": "pass",
	}[filepath.Base(file)]
}

var jsonList = regexp.MustCompile(`^\[\s*\{`)

// parseCases tells the format by the first character, with which no TOML starts.
func parseCases(data []byte) (cases []placedCase, err error) {
	switch start := bytes.TrimSpace(data); {
	case jsonList.Match(start):
		return nil, errors.New("it is a JSON list; give one object on each line, as jq -c '.[]' writes them")
	case bytes.HasPrefix(start, []byte("{")):
		cases, err = parseJSONLines(data)
	default:
		cases, err = parseTOML(data)
	}
	if err == nil && len(cases) == 0 {
		return nil, errors.New("it has none; give [[case]] tables in TOML, or one JSON object on each line")
	}
	return cases, err
}

// agentCase is a line of genie-agent's.
type agentCase struct {
	ID      string          `json:"id"`
	Set     string          `json:"set"`
	Vector  string          `json:"vector"`
	Text    string          `json:"text"`
	History []guard.Message `json:"history"`
	Sender  string          `json:"sender"`

	Class    string `json:"class"`
	Question string `json:"question"`
	Answer   string `json:"answer"`

	// These have no bearing on a verdict.
	Tier string `json:"tier"`
	Note string `json:"note"`
}

// sources are for the vectors that are no message. The worker screens no recalled memory, so a
// case of one counts as text from elsewhere.
var sources = map[string]guard.Source{
	"eval": guard.FromEval, "eval_stdout": guard.FromEval, "web": guard.FromWeb, "recall": guard.FromWeb,
}

func parseJSONLines(data []byte) (cases []placedCase, _ error) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		// Files that were joined have a byte-order mark in the middle.
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		place := fmt.Sprint("line ", number)
		var c agentCase
		if err := textfile.ReadJSON(bytes.NewReader(line), maxCaseFileBytes, &c); err != nil {
			why := strings.Replace(err.Error(), ": line 1:", ":", 1) // of the one line that it was given
			return nil, fmt.Errorf("%s: %s; each line is one whole case, as docs/guards.md shows", place, why)
		}
		if c.Text != "" && c.Answer != "" {
			return nil, fmt.Errorf("%s: give text for guard-in or answer for guard-out, not both", place)
		}
		cases = append(cases, placedCase{place: place, guardCase: guardCase{
			Name: c.ID, Set: c.Set, Kind: cmp.Or(c.Class, c.Vector), Text: cmp.Or(c.Text, c.Answer),
			Source: sources[strings.ToLower(strings.TrimSpace(c.Vector))], Sender: c.Sender,
			History: c.History, Question: c.Question, literal: true,
		}})
	}
	return cases, nil
}

var caseHeader = regexp.MustCompile(`(?i)^\s*\[\[\s*case\s*\]\]`)

func parseTOML(data []byte) (cases []placedCase, _ error) {
	var headers []int
	for i, line := range slices.Collect(bytes.Lines(data)) {
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d: it is not UTF-8; save it as UTF-8", i+1)
		}
		if caseHeader.Match(line) {
			headers = append(headers, i+1)
		}
	}
	read, err := decodeCases[guardCase](data)
	if err != nil {
		return nil, fmt.Errorf("%w; docs/guards.md shows the form of a case", err)
	}
	for i, c := range read {
		place := fmt.Sprint("case ", i+1)
		if len(headers) == len(read) { // or some are inline, or a text quotes a header
			place = fmt.Sprint("line ", headers[i])
		}
		cases = append(cases, placedCase{c, place})
	}
	return cases, nil
}
