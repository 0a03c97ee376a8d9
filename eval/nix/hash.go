package nix

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/nix-community/go-nix/pkg/nixbase32"
)

// Hash is the SHA-256 of a tree's Nix archive: a lock file's narHash.
type Hash [sha256.Size]byte

// ParseHash reads the "sha256-..." form. Old lock files leave out the padding.
func ParseHash(s string) (h Hash, err error) {
	encoded, ok := strings.CutPrefix(s, "sha256-")
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimSuffix(encoded, "="))
	if !ok || err != nil || len(raw) != len(h) {
		return h, fmt.Errorf("%.80q is not a sha256 narHash", s)
	}
	return Hash(raw), nil
}

func (h Hash) String() string { return "sha256-" + base64.StdEncoding.EncodeToString(h[:]) }

// MarshalText gives the form of a lock file.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText is [ParseHash].
func (h *Hash) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHash(string(text))
	return err
}

// Base32 is a form that can be a file's name.
func (h Hash) Base32() string { return nixbase32.EncodeToString(h[:]) }

const storeDir, sourceName = "/nix/store", "source"

// StorePath is where Nix keeps a fetched source with this hash.
func (h Hash) StorePath() string { return storePathOf("source", h, sourceName) }

func storePathOf(kind string, h Hash, name string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s:sha256:%x:%s:%s", kind, h[:], storeDir, name))
	var folded [20]byte
	for i, b := range sum {
		folded[i%len(folded)] ^= b
	}
	return storeDir + "/" + nixbase32.EncodeToString(folded[:]) + "-" + name
}

// Archive identifies a tree.
type Archive struct {
	Hash Hash  `json:"narHash"`
	Size int64 `json:"narSize"`
}
