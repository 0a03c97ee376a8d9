package bank

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"genie/internal/testbed"
)

// crowdedIDs returns ids of which the first four share a leaf, and the next four only an inner node with those.
func crowdedIDs() []string {
	var sameLeaf, sameInner []string
	for n := 0; len(sameLeaf) < 4; n++ {
		id := fmt.Sprint("doc-", n)
		switch place := sha256.Sum256([]byte(id)); {
		case place[0] == 0 && place[1] == 0:
			sameLeaf = append(sameLeaf, id)
		case place[0] == 0:
			sameInner = append(sameInner, id)
		}
	}
	return append(sameLeaf, sameInner[:4]...)
}

func TestATreeIsAMap(t *testing.T) {
	testbed.Seed(t)
	ids := append(crowdedIDs(), "a", "b", "")
	kinds := []Kind{Admit, Admit, Revoke, NewKey, Handover}
	rapid.Check(t, func(rt *rapid.T) {
		tree := EmptyTree()
		model := map[string]Record{}
		stored := map[string][]byte{}
		var seq int64
		rt.Repeat(map[string]func(*rapid.T){
			"apply": func(rt *rapid.T) {
				seq++
				r := Record{Seq: seq, Kind: rapid.SampledFrom(kinds).Draw(rt, "kind")}
				r.DocumentID = rapid.SampledFrom(ids).Draw(rt, "id")
				if err := tree.Apply(r); err != nil {
					rt.Fatal(err)
				}
				if r.Kind == Admit {
					model[r.DocumentID] = r
				}
				if r.Kind == Revoke {
					delete(model, r.DocumentID)
				}
			},
			"store and load": func(*rapid.T) {
				maps.Copy(stored, tree.Changed)
				tree = newTree(tree.Root, func(path string) ([]byte, error) { return stored[path], nil })
			},
			"": func(rt *rapid.T) {
				for _, id := range ids {
					want, current := model[id]
					got, digest, err := tree.find(id)
					if err != nil || got != want.Seq || (current && digest != want.Digest()) {
						rt.Fatalf("%q is at %d, %v; want %d", id, got, err, want.Seq)
					}
				}
			},
		})
	})
}

// Every signed record holds the tree's hash, so a change to it would make each existing bank untrusted.
func TestTheTreesHashIsFixed(t *testing.T) {
	tree := EmptyTree()
	for n, id := range crowdedIDs() {
		r := Record{Seq: int64(n + 1), Prev: "p", Kind: Admit, DocumentID: id, Text: "t", Operator: "o", Key: "k"}
		r.Time = approvalTime
		testbed.Check(t, tree.Apply(r))
	}
	testbed.Check(t, tree.Apply(Record{Kind: Revoke, DocumentID: "absent"}))
	if tree.Root != "e8bebba75b895ae29f1f3ebbdb5eeadcad4f645e57025b8220fb82d3b80d8044" {
		t.Errorf("the hash is %s", tree.Root)
	}
}
