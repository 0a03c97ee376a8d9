package bank

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
)

// Tree is a hash tree from each current document to the record that admitted it.
// Every record signs its top hash, so three nodes prove that an entry was neither
// revoked nor replaced, however long the ledger is.
//
// A document's place is the SHA-256 of its id. The first two bytes choose the
// way through two levels of inner nodes. A node is a sorted run of slots: in an
// inner node a byte and the child's hash, in a leaf the place, the record's
// number and its digest.
type Tree struct {
	Root Hash
	// Changed holds the nodes that Apply has rewritten, by path.
	Changed map[string][]byte

	load    func(path string) ([]byte, error)
	checked map[string][]byte
}

const (
	treeDepth = 2
	seqBytes  = 8
	innerSlot = 1 + sha256.Size
	leafSlot  = sha256.Size + seqBytes + sha256.Size
)

// errTree means that the stored nodes are not the ones that were signed.
var errTree = errors.New("its tree of current entries does not match the newest signed record")

// EmptyTree has no entries and no storage.
func EmptyTree() *Tree { return newTree(Sum(nil), nil) }

func newTree(top Hash, load func(string) ([]byte, error)) *Tree {
	return &Tree{Root: top, Changed: map[string][]byte{}, load: load, checked: map[string][]byte{}}
}

// node returns the node at a path, once it is known to have the wanted hash.
func (t *Tree) node(path []byte, want Hash) ([]byte, error) {
	name := hex.EncodeToString(path)
	if node, ok := t.checked[name]; ok {
		return node, nil
	}
	if want == "" || want == Sum(nil) {
		return nil, nil // the node was never made, or is empty
	}
	node, err := t.load(name)
	if err != nil {
		return nil, err
	}
	if Sum(node) != want {
		return nil, errTree
	}
	t.checked[name] = node
	return node, nil
}

// branch returns the nodes from the top to the leaf of a place.
func (t *Tree) branch(place []byte) (nodes [treeDepth + 1][]byte, err error) {
	want := t.Root
	for depth := range nodes {
		if nodes[depth], err = t.node(place[:depth], want); err != nil {
			return nodes, err
		}
		if depth < treeDepth {
			want = Hash(hex.EncodeToString(get(nodes[depth], innerSlot, place[depth:depth+1])))
		}
	}
	return nodes, nil
}

// find returns 0 if the document is not current.
func (t *Tree) find(documentID string) (seq int64, digest [sha256.Size]byte, err error) {
	place := sha256.Sum256([]byte(documentID))
	nodes, err := t.branch(place[:])
	if err != nil {
		return 0, digest, err
	}
	value := get(nodes[treeDepth], leafSlot, place[:])
	if value == nil {
		return 0, digest, nil
	}
	return int64(binary.BigEndian.Uint64(value)), [sha256.Size]byte(value[seqBytes:]), nil
}

// Apply changes the tree, in memory, as a record says.
func (t *Tree) Apply(r Record) error {
	switch r.Kind {
	case Admit:
		digest := r.Digest()
		seq := binary.BigEndian.AppendUint64(nil, uint64(r.Seq))
		return t.set(r.DocumentID, append(seq, digest[:]...))
	case Revoke:
		return t.set(r.DocumentID, nil)
	default:
		return nil
	}
}

// set rewrites a document's leaf, and then each node above it. A nil value removes the document.
func (t *Tree) set(documentID string, value []byte) error {
	place := sha256.Sum256([]byte(documentID))
	nodes, err := t.branch(place[:])
	if err != nil {
		return err
	}
	node := put(nodes[treeDepth], leafSlot, place[:], value)
	t.store(place[:treeDepth], node)
	for depth := treeDepth - 1; depth >= 0; depth-- {
		childHash := sha256.Sum256(node)
		node = put(nodes[depth], innerSlot, place[depth:depth+1], childHash[:])
		t.store(place[:depth], node)
	}
	t.Root = Sum(node)
	return nil
}

func (t *Tree) store(path, node []byte) {
	name := hex.EncodeToString(path)
	t.checked[name] = node
	t.Changed[name] = node
}

// Paths lists the changed nodes in order.
func (t *Tree) Paths() []string { return slices.Sorted(maps.Keys(t.Changed)) }

// seek returns the offset of the slot that has key, or at which it belongs.
func seek(node []byte, width int, key []byte) (at int, found bool) {
	for ; at < len(node); at += width {
		if order := bytes.Compare(node[at:at+len(key)], key); order >= 0 {
			return at, order == 0
		}
	}
	return at, false
}

func get(node []byte, width int, key []byte) []byte {
	if at, found := seek(node, width, key); found {
		return node[at+len(key) : at+width]
	}
	return nil
}

// put returns a copy of node with the key set, or removed if value is nil.
func put(node []byte, width int, key, value []byte) []byte {
	at, found := seek(node, width, key)
	rest := node[at:]
	if found {
		rest = rest[width:]
	}
	if value == nil {
		return slices.Concat(node[:at], rest)
	}
	return slices.Concat(node[:at], key, value, rest)
}
