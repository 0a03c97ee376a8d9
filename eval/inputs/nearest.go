package inputs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"genie/mirrors"
)

// commitTree is a prepared commit. Its style is "" if it has submodules.
type commitTree struct {
	record
	style mirrors.Style
}

// preparedCommits lists a repository's trees, those nearest in time to c first.
// A lock file may name revisions of nixpkgs that are years apart.
func (s *Store) preparedCommits(ctx context.Context, r mirrors.Remote, c mirrors.Commit) ([]commitTree, error) {
	plain, plainErr := s.budget.Attached(ctx, commitOrigin(r))
	nested, nestedErr := s.budget.Attached(ctx, submodulesOrigin(r))
	var trees []commitTree
	for _, n := range slices.Concat(plain, nested) {
		var t commitTree
		if err := json.Unmarshal([]byte(n.Value), &t.record); err != nil || t.Hash.Base32() != n.Key {
			continue
		}
		if rest, isPlain := strings.CutPrefix(n.Name, commitOrigin(r)+t.Commit.ID+" "); isPlain {
			style, _, _ := strings.Cut(rest, " ")
			t.style = mirrors.Style(style)
		}
		trees = append(trees, t)
	}
	apart := func(t commitTree) float64 { return math.Abs(float64(t.Commit.Time) - float64(c.Time)) }
	slices.SortStableFunc(trees, func(a, b commitTree) int { return cmp.Compare(apart(a), apart(b)) })
	return trees, errors.Join(plainErr, nestedErr)
}

// nearestTarball is the key of the tree from the same server whose URL starts most like the resource's, or "".
func (s *Store) nearestTarball(ctx context.Context, r resource) (key string, err error) {
	notes, err := s.budget.Attached(ctx, fmt.Sprintf("%s %s://%s/", r.kind(), r.url.Scheme, r.url.Host))
	wanted := fmt.Sprintf("%s %s", r.kind(), r.url)
	most := 0
	for _, n := range notes {
		if common := commonPrefix(n.Name, wanted); common > most {
			key, most = n.Key, common
		}
	}
	return key, err
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
