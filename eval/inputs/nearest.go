package inputs

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"genie/mirrors"
)

// nearestCommit is the key of the repository's prepared tree whose commit is nearest in time, or "".
// A lock file may name revisions of nixpkgs that are years apart.
func (s *Store) nearestCommit(ctx context.Context, r mirrors.Remote, c mirrors.Commit) (key string, err error) {
	least := math.Inf(1)
	for _, prefix := range []string{commitOrigin(r), submodulesOrigin(r)} {
		notes, err := s.budget.Attached(ctx, prefix)
		if err != nil {
			return "", err
		}
		for _, n := range notes {
			var known record
			sound := json.Unmarshal([]byte(n.Value), &known) == nil
			apart := math.Abs(float64(known.Commit.Time) - float64(c.Time))
			if sound && apart < least {
				key, least = n.Key, apart
			}
		}
	}
	return key, nil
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
