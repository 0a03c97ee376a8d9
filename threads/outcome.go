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
	// Tree is the hash of the files that Nix saw, edits included.
	Tree string `json:"tree,omitempty"`
	// Inputs is a hash of the inputs that the worker chose, stubs apart, and of the language's features.
	Inputs string `json:"inputs"`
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
		if _, err := s.insertWith(ctx, tx, id, n, &e.Outcome); err != nil && !errors.Is(err, ErrFull) {
			return err
		}
		if e.Result == nil {
			return nil
		}
		return keepResult(ctx, tx, id, e.Key, e.Result)
	})
}

// StandsFailed reports whether a question failed the last time that the transcript has it tried.
func (s *Store) StandsFailed(ctx context.Context, id, question string) (failed bool, err error) {
	db, err := s.reader()
	if err != nil {
		return false, err
	}
	const query = `SELECT NOT event ->> '$.outcome.ok' FROM events
		WHERE thread = ? AND event ->> '$.outcome.question' = ? AND event ->> '$.outcome.inconclusive' IS NULL
			AND NOT (event ->> '$.outcome.ok' AND event ->> '$.outcome.bisecting' IS NOT NULL)
		ORDER BY seq DESC LIMIT 1`
	err = db.QueryRowContext(ctx, query, id, question).Scan(&failed)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return failed, err
}
