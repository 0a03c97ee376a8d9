package bank

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Hash is a SHA-256 sum in hexadecimal.
type Hash string

// Sum hashes data.
func Sum(data []byte) Hash {
	sum := sha256.Sum256(data)
	return Hash(hex.EncodeToString(sum[:]))
}

// PublicKey is "ed25519:" and the key in base64.
type PublicKey string

const keyPrefix = "ed25519:"

// NewPublicKey encodes a key.
func NewPublicKey(key ed25519.PublicKey) PublicKey {
	return PublicKey(keyPrefix + base64.StdEncoding.EncodeToString(key))
}

// Check refuses what is not a key.
func (k PublicKey) Check() error {
	if k.raw() == nil {
		return errors.New(`it is not a public key of the form "ed25519:...", as genie-bank-review init prints it`)
	}
	return nil
}

// raw returns nil for what is not a key.
func (k PublicKey) raw() ed25519.PublicKey {
	encoded, ok := strings.CutPrefix(string(k), keyPrefix)
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(raw) != ed25519.PublicKeySize {
		return nil
	}
	return raw
}

// Kind is what a record does.
type Kind string

// The kinds of record.
const (
	NewKey   Kind = "key"      // the first record by a key: the bank's first, or after a change of key
	Handover Kind = "handover" // the last record by a key, naming its successor
	Admit    Kind = "admit"
	Revoke   Kind = "revoke"
)

// Record is one signed statement of the owner's.
type Record struct {
	Seq        int64     `json:"seq"`
	Prev       Hash      `json:"prev,omitempty"`
	Kind       Kind      `json:"kind"`
	DocumentID string    `json:"document_id,omitempty"`
	Text       Hash      `json:"text,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Successor  PublicKey `json:"successor,omitempty"`
	Operator   string    `json:"operator"`
	Time       time.Time `json:"time"`
	Key        PublicKey `json:"key"`
	// Root is the hash of the tree of current entries once this record applies.
	Root Hash `json:"root"`
}

// Digest identifies an admission in the tree. It leaves out Root, which is computed from it.
func (r Record) Digest() [sha256.Size]byte {
	fields := fmt.Appendf(nil, "%d %q %q %q %q %q %d %q",
		r.Seq, r.Prev, r.Kind, r.DocumentID, r.Text, r.Operator, r.Time.Unix(), r.Key)
	return sha256.Sum256(fields)
}

// Message is what is signed for a record's JSON. The prefix keeps the key's other uses, if it has any, apart.
func Message(body []byte) []byte { return append([]byte("genie bank record 1\n"), body...) }
