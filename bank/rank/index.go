package rank

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"genie/quotas/statedb"
)

// Schema makes the index. A row holds an entry's [Words], with spaces between them.
const Schema = "CREATE VIRTUAL TABLE search USING fts4 (title, body, tokenize=porter);"

// Index is a database that has the table of [Schema].
type Index struct{ DB statedb.Querier }

// phrase is words that stand together, with spaces between them. They have only letters and digits.
type phrase string

func (p phrase) joined() string { return strings.ReplaceAll(string(p), " ", "") }

// each answers a query about the matches of `value`, for each of many phrases.
// One statement costs far less than one for each.
func each[T any](ctx context.Context, x Index, query string, phrases []phrase) ([]T, error) {
	if len(phrases) == 0 {
		return nil, nil
	}
	quoted := make([]string, len(phrases))
	for i, p := range phrases {
		quoted[i] = `"` + string(p) + `"`
	}
	list, _ := json.Marshal(quoted) // strings always marshal
	return statedb.Column[T](ctx, x.DB, "SELECT ("+query+") FROM json_each(?)", string(list))
}

// present returns those of the phrases that some entry has. It reads less than [Index.lookUp] does.
func (x Index) present(ctx context.Context, phrases []phrase) (map[phrase]bool, error) {
	phrases = slices.Compact(slices.Sorted(slices.Values(phrases)))
	found, err := each[bool](ctx, x, "SELECT EXISTS (SELECT 1 FROM search WHERE search MATCH value)", phrases)
	present := map[phrase]bool{}
	for i, is := range found {
		present[phrases[i]] = is
	}
	return present, err
}

// posting is a row that has a phrase.
type posting struct {
	row     int64
	inTitle bool
}

// postings has the rows of each phrase that has been looked up.
type postings map[phrase][]posting

// count is the number of entries that have a phrase.
func (p postings) count(text phrase) int { return len(p[text]) }

// lookUp adds those of the phrases that are new.
func (x Index) lookUp(ctx context.Context, known postings, phrases []phrase) error {
	var fresh []phrase
	for _, p := range phrases {
		if _, ok := known[p]; !ok {
			known[p] = nil
			fresh = append(fresh, p)
		}
	}
	// The rows come as one text, since each row of a result costs more than finding it did. A row whose title has
	// the phrase is marked. matchinfo's first number counts those hits, and needs the LIMIT to keep its own query.
	const query = `SELECT coalesce(group_concat(iif(substr(hits, 1, 4) = x'00000000', docid, 't' || docid), ' '), '')
		FROM (SELECT docid, matchinfo(search, 'y') AS hits FROM search WHERE search MATCH value LIMIT -1)`
	lists, err := each[string](ctx, x, query, fresh)
	for i, list := range lists {
		var rows []posting
		for written := range strings.FieldsSeq(list) {
			number, inTitle := strings.CutPrefix(written, "t")
			row, _ := strconv.ParseInt(number, 10, 64) // SQLite wrote it from an integer
			rows = append(rows, posting{row, inTitle})
		}
		known[fresh[i]] = rows
	}
	return err
}

// size is the bank's number of entries, and the mean number of words in their bodies.
type size struct{ entries, meanLength float64 }

// size reads FTS4's totals: varints that count the rows, and then the words of each column.
func (x Index) size(ctx context.Context) (size, error) {
	var totals []byte
	const query = "SELECT (SELECT substr(CAST(value AS BLOB), 1, 64) FROM search_stat WHERE id = 0)"
	if err := x.DB.QueryRowContext(ctx, query).Scan(&totals); err != nil {
		return size{}, err
	}
	numbers := bytes.NewReader(totals)
	next := func() float64 {
		n, _ := binary.ReadUvarint(numbers) // an index that was never written has none
		return float64(n)
	}
	rows, _, bodyWords := next(), next(), next()
	rows = max(rows, 1)
	return size{entries: rows, meanLength: max(bodyWords/rows, 1)}, nil
}

// columns are a row of the index.
type columns struct{ title, body string }

func (x Index) read(ctx context.Context, rows []int64) (map[int64]columns, error) {
	// The query bounds what a planted row can make a reader load.
	const query = `SELECT docid, coalesce(substr(title, 1, 1024), ''), coalesce(substr(body, 1, 65536), '')
		FROM json_each(?) CROSS JOIN search ON docid = value`
	list, _ := json.Marshal(rows) // numbers always marshal
	// The driver would start a goroutine for each of these few rows, to watch the context.
	found, err := x.DB.QueryContext(context.WithoutCancel(ctx), query, string(list))
	if err != nil {
		return nil, err
	}
	defer found.Close()
	stored := map[int64]columns{}
	for found.Next() {
		var row int64
		var c columns
		if err := found.Scan(&row, &c.title, &c.body); err != nil {
			return nil, err
		}
		stored[row] = c
	}
	return stored, found.Err()
}
