package threads

import (
	"context"
	"database/sql"
	"errors"

	"genie/quotas/statedb"
)

// Outcome is the worker's own record of an evaluation. It is no part of a [Note], so no
// caller of [Store.Append] can supply one, and nothing in it is read from what Nix printed.
type Outcome struct {
	OK bool `json:"ok"`
	// Inconclusive marks one that the worker's own policy or limits kept from a verdict on the code.
	Inconclusive bool `json:"inconclusive,omitempty"`
	// Bisecting marks a step of a bisection, which tries no fix.
	Bisecting bool `json:"bisecting,omitempty"`

	// Question is a hash of what was asked, in which folder of the source, with which stubs and under what limits.
	Question string `json:"question"`
	// Source names a repository, tarball, directory or checkout.
	Source string `json:"source"`
	// Commit is the source's own, or the one that its edits lie on.
	Commit string `json:"commit,omitempty"`
	// Unedited marks files that are exactly the commit's.
	Unedited bool `json:"unedited,omitempty"`
	// Tree is the hash of the files that Nix saw, edits included.
	Tree string `json:"tree,omitempty"`
	// Inputs is a hash of the inputs that the worker chose, stubs apart, and of the language's features.
	Inputs string `json:"inputs"`
}

// Counts reports whether the outcome bears on a fix. A good commit of a bisection is the past, and no fix.
func (o Outcome) Counts() bool {
	if o.OK {
		return !o.Bisecting
	}
	return !o.Inconclusive
}

// Evaluated is an evaluation, to be recorded.
type Evaluated struct {
	Text    string
	Outcome Outcome
	// Result, unless it is nil, is kept for [Store.Result] to find under Key.
	Key    string
	Result []byte
}

// Record adds an evaluation to the transcript, unless that is full, and keeps its result, in one transaction.
func (s *Store) Record(ctx context.Context, id string, e Evaluated) error {
	n := Note{Kind: Evaluation, Text: e.Text}
	if err := n.Check(id); err != nil {
		return err
	}
	return s.update(ctx, statedb.Cache, func(tx *sql.Tx) error {
		_, err := s.insertWith(ctx, tx, id, n, &e.Outcome)
		if err == nil {
			err = noteFailing(ctx, tx, id, e.Outcome)
		}
		if err != nil && !errors.Is(err, ErrFull) {
			return err
		}
		if e.Result == nil {
			return nil
		}
		return keepResult(ctx, tx, id, e.Key, e.Result)
	})
}

func noteFailing(ctx context.Context, tx *sql.Tx, id string, o Outcome) error {
	if !o.Counts() {
		return nil
	}
	statement := "INSERT OR IGNORE INTO failing VALUES (?, ?)"
	if o.OK {
		statement = "DELETE FROM failing WHERE thread = ? AND question = ?"
	}
	_, err := tx.ExecContext(ctx, statement, id, o.Question)
	return err
}

// StandsFailed reports whether a question failed in the last of its outcomes that counts.
func (s *Store) StandsFailed(ctx context.Context, id, question string) (failed bool, err error) {
	db, err := s.reader()
	if err != nil {
		return false, err
	}
	const query = "SELECT EXISTS (SELECT 1 FROM failing WHERE thread = ? AND question = ?)"
	err = db.QueryRowContext(ctx, query, id, question).Scan(&failed)
	return failed, err
}
