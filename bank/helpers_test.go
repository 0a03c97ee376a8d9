package bank

import (
	"crypto/ed25519"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"genie/internal/testbed"
)

const schema = `
CREATE TABLE ledger (seq INTEGER PRIMARY KEY, record TEXT NOT NULL, signature BLOB NOT NULL, text TEXT NOT NULL);
CREATE TABLE tree (path TEXT PRIMARY KEY, node BLOB NOT NULL);
CREATE VIRTUAL TABLE search USING fts4 (title, body, tokenize=porter);
PRAGMA user_version = 1;`

var approvalTime = time.Date(2026, time.March, 4, 5, 6, 7, 0, time.UTC)

// ledger is a bank and its writer. Unlike review/admit, the writer checks nothing, so it can also forge.
type ledger struct {
	Bank
	tb       testing.TB
	db       *sql.DB
	key      ed25519.PrivateKey
	tree     *Tree
	head     Record
	headHash Hash
}

func newKey(tb testing.TB) ed25519.PrivateKey {
	tb.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	testbed.Check(tb, err)
	return key
}

func public(key ed25519.PrivateKey) PublicKey { return NewPublicKey(key.Public().(ed25519.PublicKey)) }

// newLedger has one record, its key's.
func newLedger(tb testing.TB) *ledger {
	tb.Helper()
	l := &ledger{tb: tb, key: newKey(tb), tree: EmptyTree()}
	l.Dir = tb.TempDir()
	l.MarkFile = filepath.Join(tb.TempDir(), "seen.json")
	l.Warn = func(err error) { tb.Error(err) }
	db, err := Connect(l.Path(), "rwc")
	testbed.Check(tb, err)
	tb.Cleanup(func() { db.Close() })
	l.db = db
	l.exec("PRAGMA synchronous = OFF;" + schema)
	l.publishKey()
	l.add(Record{Kind: NewKey}, "")
	return l
}

func (l *ledger) exec(statement string, args ...any) {
	l.tb.Helper()
	_, err := l.db.ExecContext(l.tb.Context(), statement, args...)
	testbed.Check(l.tb, err)
}

func (l *ledger) publishKey() {
	testbed.Write(l.tb, l.Dir, testbed.Files{PublicKeyFile: string(public(l.key)) + "\n"})
}

// put signs a record as it stands, writes it over any row of its number, and returns its hash.
func (l *ledger) put(r Record, text string, key ed25519.PrivateKey) Hash {
	l.tb.Helper()
	body, err := json.Marshal(r)
	testbed.Check(l.tb, err)
	l.exec("REPLACE INTO ledger VALUES (?, ?, ?, ?)", r.Seq, string(body), ed25519.Sign(key, Message(body)), text)
	return Sum(body)
}

// add completes a record and appends it.
func (l *ledger) add(r Record, text string) Record {
	l.tb.Helper()
	r.Seq = l.head.Seq + 1
	r.Prev = l.headHash
	r.Operator = "owner"
	r.Time = approvalTime
	r.Key = public(l.key)
	testbed.Check(l.tb, l.tree.Apply(r))
	r.Root = l.tree.Root
	l.head = r
	l.headHash = l.put(r, text, l.key)
	for path, node := range l.tree.Changed {
		l.exec("REPLACE INTO tree VALUES (?, coalesce(?, x''))", path, node)
	}
	clear(l.tree.Changed)
	return r
}

func (l *ledger) index(seq int64, id, text string) {
	l.tb.Helper()
	title, body := SearchColumns(Entry{DocumentID: id, Text: text})
	l.exec("REPLACE INTO search (docid, title, body) VALUES (?, ?, ?)", seq, title, body)
}

// admit leaves a replaced entry in the search index, so that only the tree keeps it from a recall.
func (l *ledger) admit(id, text string) Record {
	l.tb.Helper()
	r := l.add(Record{Kind: Admit, DocumentID: id, Text: Sum([]byte(text))}, text)
	l.index(r.Seq, id, text)
	return r
}

// revoke also leaves the entry in the search index.
func (l *ledger) revoke(id string) { l.add(Record{Kind: Revoke, DocumentID: id}, "") }

// handOver ends the present key's records, and returns its successor.
func (l *ledger) handOver() ed25519.PrivateKey {
	next := newKey(l.tb)
	l.add(Record{Kind: Handover, Successor: public(next)}, "")
	return next
}

func (l *ledger) startKey(key ed25519.PrivateKey) {
	l.key = key
	l.add(Record{Kind: NewKey}, "")
	l.publishKey()
}

// forget makes the reader one that has never seen the bank.
func (l *ledger) forget() { testbed.Check(l.tb, os.RemoveAll(l.MarkFile)) }

// wantTexts checks what a recall returns, in order.
func (l *ledger) wantTexts(query string, want ...string) {
	l.tb.Helper()
	r, err := l.Recall(l.tb.Context(), query, MaxResults)
	if got := texts(r.Results); err != nil || !slices.Equal(got, want) {
		l.tb.Errorf("%.60q recalls %q, %v; want %q", query, got, err, want)
	}
}

func texts(entries []Entry) (all []string) {
	for _, e := range entries {
		all = append(all, e.Text)
	}
	return all
}

// wantUntrusted checks that a recall refuses the whole bank.
func (l *ledger) wantUntrusted(cause string) {
	l.tb.Helper()
	r, err := l.Recall(l.tb.Context(), "flake", MaxResults)
	_, tampered := errors.AsType[*TamperedError](err)
	if !tampered || !strings.Contains(err.Error(), cause) || len(r.Results) > 0 {
		l.tb.Errorf("got %q, %v; want a TamperedError with %q", texts(r.Results), err, cause)
	}
}

// wantProblems checks that Verify names these problems, in order, and no others.
func (l *ledger) wantProblems(want ...string) {
	l.tb.Helper()
	a, err := l.Verify(l.tb.Context(), "ro")
	if err != nil || !slices.EqualFunc(a.Problems, want, strings.Contains) {
		l.tb.Errorf("verify says %q, %v; want %q", a.Problems, err, want)
	}
}
