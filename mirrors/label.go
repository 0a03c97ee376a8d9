package mirrors

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"genie/quotas/statedb"
)

// labelFile makes each mirror describe itself, so the index can be rebuilt from the disk.
const labelFile = "genie.json"

type label struct {
	Format int    `json:"format"`
	URL    string `json:"url"`
	// Complete means every branch and tag with its history, not just the commits asked for.
	Complete bool `json:"complete"`
}

const labelFormat = 1

func readLabel(dir string) (label, Remote, error) {
	var l label
	data, err := os.ReadFile(filepath.Join(dir, labelFile))
	if err != nil {
		return l, Remote{}, err
	}
	if err := json.Unmarshal(data, &l); err != nil {
		return l, Remote{}, fmt.Errorf("%s: %w", labelFile, err)
	}
	if l.Format > labelFormat {
		return l, Remote{}, fmt.Errorf("%s: %w", dir, statedb.ErrNewer)
	}
	r, err := parseRemote(l.URL)
	return l, r, err
}
