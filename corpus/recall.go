package corpus

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"genie/bank"
	"genie/bank/rank"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/textfile"
	"genie/review"
)

// RecallScores is how recall did at its default least score.
type RecallScores struct {
	Entries int `json:"entries"`
	// First and AmongFive are of the questions that an entry answers.
	First     Score `json:"first"`
	AmongFive Score `json:"among_five"`
	// Silent is of those that none does. One passes if nothing is recalled.
	Silent Score `json:"silent"`
}

type recallEntry struct {
	Name string `toml:"name"`
	review.Proposal
}

type recallQuestion struct {
	Name  string   `toml:"name"`
	Kind  string   `toml:"kind"`
	Query string   `toml:"query"`
	Want  []string `toml:"want"`
}

// ScoreRecall puts the entries in an index and asks the questions. They are those in dir, or else the corpus's own.
func ScoreRecall(ctx context.Context, dir string) (RecallScores, error) {
	folder := os.DirFS(dir)
	if dir == "" {
		folder, _ = fs.Sub(files, "recall") // the name is valid
	}
	entries, entriesErr := readRecallCases[recallEntry](folder, "entries*.toml")
	questions, questionsErr := readRecallCases[recallQuestion](folder, "questions*.toml")
	err := errors.Join(entriesErr, questionsErr)
	if err == nil {
		err = checkWanted(entries, questions)
	}
	if err != nil {
		return RecallScores{}, fault.BadRequest.Errorf(
			"the recall cases in %s: %w; corpus/recall/README.md shows their form", dir, err)
	}
	// The worker cannot sign, so there is no ledger: only the index that a bank of these entries would have.
	db, err := sql.Open("sqlite3", ":memory:")
	if err != nil {
		return RecallScores{}, err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	if err := fill(ctx, db, entries); err != nil {
		return RecallScores{}, err
	}
	scores := RecallScores{Entries: len(entries)}
	for _, q := range questions {
		progress.Sayf(ctx, "recall %s", q.Name)
		hits, err := rank.Index{DB: db}.Search(ctx, q.Query, bank.DefaultResults)
		if err != nil {
			return RecallScores{}, fmt.Errorf("%s: %w", q.Name, err)
		}
		var recalled []string
		for _, h := range hits {
			if h.Score >= bank.DefaultMinScore && len(recalled) < bank.DefaultResults {
				recalled = append(recalled, entries[h.Row].Name)
			}
		}
		scores.add(q, recalled)
	}
	return scores, nil
}

func readRecallCases[T any](folder fs.FS, pattern string) (all []T, err error) {
	names, _ := fs.Glob(folder, pattern) // the pattern is valid
	for _, name := range names {
		cases, err := readRecallFile[T](folder, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, cases...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("there is no %s with a [[case]]", pattern)
	}
	return all, nil
}

func readRecallFile[T any](folder fs.FS, name string) ([]T, error) {
	f, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := textfile.Read(f, maxCaseFileBytes)
	if err != nil {
		return nil, err
	}
	return decodeCases[T](data)
}

func checkWanted(entries []recallEntry, questions []recallQuestion) error {
	names := map[string]bool{}
	for _, e := range entries {
		names[e.Name] = true
	}
	for _, q := range questions {
		for _, name := range q.Want {
			if !names[name] {
				return fmt.Errorf("the question %.100q wants %.100q, which is no entry's name", q.Name, name)
			}
		}
	}
	return nil
}

func fill(ctx context.Context, db *sql.DB, entries []recallEntry) error {
	if _, err := db.ExecContext(ctx, rank.Schema); err != nil {
		return err
	}
	for row, e := range entries {
		title, body := bank.SearchColumns(bank.Entry{DocumentID: e.Name, Text: e.Tidy().Text()})
		_, err := db.ExecContext(ctx, "INSERT INTO search (docid, title, body) VALUES (?, ?, ?)", row, title, body)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *RecallScores) add(q recallQuestion, recalled []string) {
	outcome := func(passed bool) Outcome {
		o := Outcome{Name: q.Name, Kind: q.Kind, Want: fmt.Sprint(q.Want)}
		if !passed {
			o.Problem = fmt.Sprint("recalled ", recalled)
		}
		return o
	}
	if len(q.Want) == 0 {
		s.Silent.add(outcome(len(recalled) == 0))
		return
	}
	place := slices.IndexFunc(recalled, func(name string) bool { return slices.Contains(q.Want, name) })
	s.First.add(outcome(place == 0))
	s.AmongFive.add(outcome(place >= 0))
}
