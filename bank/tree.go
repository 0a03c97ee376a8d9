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
// Every record signs its root, so three nodes prove that an entry was neither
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
	innerSlot = 1 + sha256.Size
	leafSlot  = sha256.Size + 8 + sha256.Size
)

// errTree means that the stored nodes are not the ones that were signed.
var errTree = errors.New("its tree of current entries does not match the newest signed record")

// EmptyTree has no entries and no storage.
func EmptyTree() *Tree { return newTree(Sum(nil), nil) }

func newTree(root Hash, load func(string) ([]byte, error)) *Tree {
	return &Tree{root, map[string][]byte{}, load, map[string][]byte{}}
}

// node returns the node at a path, once it is known to have the wanted hash.
func (t *Tree) node(path []byte, want Hash) (node []byte, err error) {
	name := hex.EncodeToString(path)
	node, ok := t.checked[name]
	if ok || want == "" || want == Sum(nil) {
		return node, nil
	}
	if node, err = t.load(name); err != nil {
		return nil, err
	}
	if Sum(node) != want {
		return nil, errTree
	}
	t.checked[name] = node
	return node, nil
}

// branch returns the nodes from the root to the leaf of a place.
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
	if value := get(nodes[treeDepth], leafSlot, place[:]); value != nil {
		return int64(binary.BigEndian.Uint64(value)), [sha256.Size]byte(value[8:]), err
	}
	return 0, digest, err
}

// Apply changes the tree, in memory, as a record says.
func (t *Tree) Apply(r Record) error {
	var value []byte
	if digest := r.Digest(); r.Kind == Admit {
		value = append(binary.BigEndian.AppendUint64(nil, uint64(r.Seq)), digest[:]...)
	} else if r.Kind != Revoke {
		return nil
	}
	place := sha256.Sum256([]byte(r.DocumentID))
	nodes, err := t.branch(place[:])
	if err != nil {
		return err
	}
	node := put(nodes[treeDepth], leafSlot, place[:], value)
	for depth := treeDepth; ; depth-- {
		name := hex.EncodeToString(place[:depth])
		t.checked[name], t.Changed[name] = node, node
		if depth == 0 {
			t.Root = Sum(node)
			return nil
		}
		sum := sha256.Sum256(node)
		node = put(nodes[depth-1], innerSlot, place[depth-1:depth], sum[:])
	}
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
		key = nil
	}
	return slices.Concat(node[:at], key, value, rest)
}
