package rank

import (
	"context"
	"encoding/binary"
	"encoding/json"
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

// anywhere is the full-text query for the phrase.
func (p phrase) anywhere() string { return `"` + string(p) + `"` }

// inTitle is the query for its first word in a title. FTS4 cannot hold a longer phrase to one column.
func (p phrase) inTitle() string {
	first, _, _ := strings.Cut(string(p), " ")
	return "title:" + first
}

// each answers an aggregate for each of many full-text queries. One statement costs far less than one for each.
func each[T any](ctx context.Context, x Index, aggregate string, queries []string) ([]T, error) {
	if len(queries) == 0 {
		return nil, nil
	}
	list, _ := json.Marshal(queries) // strings always marshal
	return statedb.Column[T](ctx, x.DB,
		"SELECT (SELECT "+aggregate+" FROM search WHERE search MATCH value) FROM json_each(?)", string(list))
}

// counts is the number of entries that have each phrase.
type counts map[phrase]int

// count adds those of the phrases that have not been counted.
func (x Index) count(ctx context.Context, known counts, phrases []phrase) error {
	var fresh []phrase
	var queries []string
	for _, p := range phrases {
		if _, ok := known[p]; !ok {
			known[p] = 0
			fresh = append(fresh, p)
			queries = append(queries, p.anywhere())
		}
	}
	numbers, err := each[int](ctx, x, "count(*)", queries)
	for i, n := range numbers {
		known[fresh[i]] = n
	}
	return err
}

// rows returns the rows that match each query.
func (x Index) rows(ctx context.Context, queries []string) ([][]int64, error) {
	lists, err := each[string](ctx, x, "coalesce(group_concat(docid, ' '), '')", queries)
	if err != nil {
		return nil, err
	}
	rows := make([][]int64, len(lists))
	for i, list := range lists {
		for number := range strings.FieldsSeq(list) {
			row, _ := strconv.ParseInt(number, 10, 64) // SQLite wrote it from an integer
			rows[i] = append(rows[i], row)
		}
	}
	return rows, nil
}

// size is the bank's number of entries, and the mean number of words in their bodies.
type size struct{ entries, meanLength float64 }

// size needs a phrase that some entry has, since FTS4 gives its totals only beside a match.
func (x Index) size(ctx context.Context, present phrase) (size, error) {
	var info []byte
	const query = "SELECT matchinfo(search, 'na') FROM search WHERE search MATCH ? LIMIT 1"
	if err := x.DB.QueryRowContext(ctx, query, present.anywhere()).Scan(&info); err != nil {
		return size{}, err
	}
	var totals struct{ Rows, MeanTitle, MeanBody uint32 }
	_, err := binary.Decode(info, binary.NativeEndian, &totals)
	return size{entries: float64(totals.Rows), meanLength: float64(totals.MeanBody)}, err
}

// columns are a row of the index.
type columns struct{ title, body string }

func (x Index) read(ctx context.Context, rows []int64) (map[int64]columns, error) {
	// The query bounds what a planted row can make a reader load.
	const query = `SELECT docid, coalesce(substr(title, 1, 1024), ''), coalesce(substr(body, 1, 65536), '')
		FROM json_each(?) CROSS JOIN search ON docid = value`
	list, _ := json.Marshal(rows) // numbers always marshal
	found, err := x.DB.QueryContext(ctx, query, string(list))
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
